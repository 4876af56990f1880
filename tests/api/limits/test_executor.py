import asyncio
import threading

from prometheus_client import Gauge

from signserve.api.limits.clients import Client
from signserve.api.limits.executor import BoundedExecutor
from signserve.recognition.stopwatch import Stopwatch


def test_clients_take_turns():
    executor = BoundedExecutor("jobs", 1, 1000, 0.01, max_queue=100, depth=Gauge("depth", "", registry=None))
    order, started, go = [], threading.Event(), threading.Event()

    def submit(name, work):
        running = executor.run(Client(name.encode(), False), work, Stopwatch(), refuse_if_full=True)
        return asyncio.create_task(running)

    async def run():
        blocking = submit("first", lambda: (started.set(), go.wait()))
        await asyncio.to_thread(started.wait)
        jobs = [submit(name, lambda name=name: order.append(name)) for name in "aaaabbc"]
        await asyncio.sleep(0)
        go.set()
        await asyncio.gather(blocking, *jobs)

    asyncio.run(run())
    assert "".join(order) == "abcabaa"
