"""Prometheus metrics. Every label's value comes from the store or the code, never from a request."""

import os
import threading
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Literal, NamedTuple, get_args

import psutil
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector
from prometheus_client.exposition import choose_encoder
from prometheus_client.multiprocess import MultiProcessCollector

from signserve.recognition.result import ModelId, Result
from signserve.recognition.stopwatch import Stage

type Transport = Literal["http", "stream", "v2"]

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.0075, 0.01, 0.015, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)
_PROBABILITIES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_BATCH_SIZES = (1, 2, 4, 8, 16, 32)
_MODEL = ("model", "version")


class _Exposed(NamedTuple):
    """A Prometheus collector of the metrics that one reader gets."""

    registry: CollectorRegistry
    with_labels: bool

    def collect(self) -> Iterator[Metric]:
        for family in self.registry.collect():
            if family.name == "signserve_model_info":
                # A worker's file cannot drop a series, so a version that was unloaded is left at 0.
                family.samples = [sample for sample in family.samples if sample.value]
            if self.with_labels or family.name != "signserve_labels":
                yield family


class Metrics:
    """One worker's metrics. With several workers, it exposes the sum of all of theirs."""

    def __init__(self) -> None:
        registry = self._exposed = CollectorRegistry()
        ProcessCollector(registry=registry)
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            # Each worker writes its values to a file there, and whichever is asked adds them all up.
            MultiProcessCollector(exposed := CollectorRegistry())
            self._exposed = exposed

        counter = partial(Counter, namespace="signserve", registry=registry)
        histogram = partial(Histogram, namespace="signserve", registry=registry, buckets=_SECONDS)
        gauge = partial(Gauge, namespace="signserve", registry=registry, multiprocess_mode="livesum")

        self._requests = counter(
            "requests_total",
            "Predictions, counting each item of a batch and each frame of a stream. "
            "The outcome is a status or an error's code.",
            (*_MODEL, "transport", "outcome"),
        )
        self._duration = histogram("request_duration_seconds", "Time from body to result.", (*_MODEL, "transport"))
        stages = histogram("stage_duration_seconds", "Time in each stage of a prediction.", ["stage"])
        self._stages = {stage: stages.labels(stage) for stage in get_args(Stage)}
        self.batch_size = histogram("batch_size", "Items in each run of a network; 1 on a CPU.", buckets=_BATCH_SIZES)
        self._confidence = histogram("confidence", "The best prediction's probability.", _MODEL, buckets=_PROBABILITIES)
        self._labels = counter("labels_total", "Answers of `ok`, by label.", (*_MODEL, "label"))
        self.queue_depth = gauge("queue_depth", "Jobs waiting for a thread.")
        self.held_bytes = gauge("held_bytes", "Bytes of uploads in memory.")
        self.streams_open = gauge("streams_open", "Open WebSocket streams.")
        self._workers = gauge("workers", "Workers that are loaded and warm.")
        self._memory = gauge("resident_memory_bytes", "Resident memory of all the workers.")
        # The workers share one GPU process, and each reports all of its memory.
        self._gpu_memory = gauge(
            "gpu_memory_bytes", "GPU memory that torch has reserved.", ["device"], multiprocess_mode="livemax"
        )
        self.frames_dropped = counter("stream_frames_dropped_total", "Streamed frames that a newer one replaced.")
        self._model_info = gauge("model_info", "1 if loaded.", (*_MODEL, "device"), multiprocess_mode="livemax")
        self.load_failures = counter("model_load_failures_total", "Versions that could not be loaded.")
        # Each has few values, and the library would check and lock anew for every request.
        self._series = cache(lambda metric, *labels: metric.labels(*labels))
        self._shown: set[tuple[str, int, str]] = set()
        self._showing = threading.Lock()

    def exposition(self, accept: str, *, with_labels: bool) -> tuple[bytes, str]:
        """Return the metrics and their content type, in the format that an `Accept` header asks for.

        Whoever polls the count of each label can read what a lone user spells, so that needs `with_labels`.
        """
        encode, content_type = choose_encoder(accept)
        return encode(_Exposed(self._exposed, with_labels)), content_type

    def set_state(self, loaded: Sequence[ModelId], device: str, gpu_bytes: int | None) -> None:
        """Set the gauges of loaded versions and of memory."""
        now = {(model.name, model.version, device) for model in loaded}
        with self._showing:
            for labels in self._shown ^ now:
                self._model_info.labels(*labels).set(labels in now)
            self._shown = now
        self._workers.set(1)
        self._memory.set(psutil.Process().memory_info().rss)
        if gpu_bytes is not None:
            self._gpu_memory.labels(device).set(gpu_bytes)

    def count_result(self, result: Result, transport: Transport) -> None:
        """Count a prediction, with its times and its confidence."""
        model = (result.model.name, result.model.version)
        self._series(self._requests, *model, transport, result.status).inc()
        self._series(self._duration, *model, transport).observe(result.latency_ms.total / 1000)
        if result.predictions:
            self._series(self._confidence, *model).observe(result.predictions[0].probability)
        if result.label is not None:
            self._series(self._labels, *model, result.label).inc()
        for stage, histogram in self._stages.items():
            # A stage that did not run, such as detection for landmarks, is not a fast one.
            if milliseconds := getattr(result.latency_ms, stage):
                histogram.observe(milliseconds / 1000)

    def count_error(self, model: ModelId | None, code: str, transport: Transport) -> None:
        """Count a prediction that failed, against its model if that is known."""
        self._requests.labels(*((model.name, model.version) if model else ("", "")), transport, code).inc()
