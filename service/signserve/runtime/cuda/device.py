"""A GPU as one process uses it: the thread that loads and frees networks, and the capture of CUDA graphs."""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from typing import Any, Protocol

import torch

from signserve.runtime.cuda.probe import first_line

# Computes outputs from the present contents of fixed buffers, into fixed buffers.
type Step = Callable[[], object]


class Graph(Protocol):
    """A recorded step."""

    def replay(self) -> None:
        """Run it on the current stream."""

    def reset(self) -> None:
        """Free it."""


class Device:
    """One GPU. Torch's `cpu` can stand in for it, and then has no graphs.

    One thread, with a stream of its own, makes and frees every graph. So inference goes on during a load, and no graph
    is freed during a capture, which would break that capture.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.is_cuda = torch.device(name).type == "cuda"
        self.has_graphs = self.is_cuda
        # A CPU is very slow in half precision.
        self.half_precision = torch.float16 if self.is_cuda else torch.float32
        # The error after which this process can no longer use the device.
        self.failure: str | None = None
        self.reserved_bytes = 0
        # Torch hands out its few streams again and again, but keeps those of each priority apart. A batch that was
        # launched on this one would become part of whatever is being captured.
        self._stream = self.new_stream(priority=-1)
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any] | None]] = queue.SimpleQueue()
        threading.Thread(target=self._work, name="signserve-graphs", daemon=True).start()

    def new_stream(self, priority: int = 0) -> Any:
        """Return a stream, which runs beside the others."""
        return torch.cuda.Stream(self.name, priority) if self.is_cuda else torch.cpu.Stream()

    def new_event(self) -> Any:
        """Return an event, which marks a point in a stream."""
        return torch.cuda.Event() if self.is_cuda else torch.cpu.Event()

    def use(self, stream: Any) -> None:
        """Make a stream and its GPU this thread's current ones. Only signserve's own threads may call it."""
        if self.is_cuda:
            torch.cuda.set_stream(stream)

    def call[Answer](self, function: Callable[[], Answer]) -> Answer:
        """Run a function on the loading thread, and wait for it."""
        answer: Future[Answer] = Future()
        self._jobs.put((function, answer))
        return answer.result()

    def free_later(self, graphs: Sequence[Graph]) -> None:
        """Free graphs on the loading thread. It takes no lock, so the garbage collector may call it."""
        self._jobs.put((partial(_reset, graphs), None))

    def capture(self, steps: Sequence[Step]) -> list[Graph]:
        """Record steps that have run before as graphs, on the loading thread.

        The graphs share a memory pool with each other only, so they must run one at a time.
        """
        self.use(self._stream)
        pool, graphs = torch.cuda.graph_pool_handle(), []
        try:
            for step in steps:
                graphs.append(graph := torch.cuda.CUDAGraph())
                _record(step, graph, pool)
        except BaseException:
            self.free_later(graphs)
            raise
        return list(graphs)

    def check(self) -> None:
        """Find out after an error whether it was fatal. After such an error, every call to CUDA fails."""
        try:
            self.wait(self.new_stream())
        except RuntimeError as error:
            self.failure = self.failure or f"The GPU has failed: {first_line(error)}"

    def wait(self, stream: Any) -> None:
        """Wait for all the work on a stream. Waiting for the whole device would break a capture."""
        if self.is_cuda:
            stream.synchronize()

    def _work(self) -> None:
        while True:
            self._run(*self._jobs.get())

    def _run(self, function: Callable[[], Any], answer: Future[Any] | None) -> None:
        answer = answer or Future()
        try:
            self.use(self._stream)
            result = function()
            self._release_cached_memory()
        except Exception as error:
            self.check()
            answer.set_exception(error)
        else:
            answer.set_result(result)

    def _release_cached_memory(self) -> None:
        # Nothing else gives back the pool of a graph that was freed.
        if self.is_cuda:
            with suppress(RuntimeError):
                torch.cuda.empty_cache()
            self.reserved_bytes = torch.cuda.memory_reserved(self.name)


@cache
def open_device(name: str) -> Device:
    """Return this process's only `Device` of that name."""
    return Device(name)


def _reset(graphs: Sequence[Graph]) -> None:
    for graph in graphs:
        graph.reset()


def _record(step: Step, graph: torch.cuda.CUDAGraph, pool: Any) -> None:
    """Capture on the current stream. `torch.cuda.graph` would first wait for every other network's batches."""
    # Where torch caches cuBLAS's workspaces, all graphs would use one, which the first to be freed takes with it.
    # With the cache empty, a graph gets its workspace from its own pool.
    torch._C._cuda_clearCublasWorkspaces()
    graph.capture_begin(pool, capture_error_mode="thread_local")
    try:
        step()
    finally:
        try:
            graph.capture_end()
        finally:
            torch._C._cuda_clearCublasWorkspaces()
