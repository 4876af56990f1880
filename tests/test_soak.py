from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice

import pytest

from tests.processes import memory_mb, serving


@pytest.mark.long
def test_memory_is_steady_under_mixed_requests(photo):
    cases = [(photo("L"), 200), (photo("open"), 200), (photo("B")[:2000], 400), (b"text", 415)]
    with serving() as client, ThreadPoolExecutor(8) as pool:

        def send(count):
            bodies, statuses = zip(*islice(cycle(cases), count), strict=True)
            assert (
                tuple(pool.map(lambda body: client.post("/v1/predict", content=body).status_code, bodies)) == statuses
            )

        send(1000)
        warm = memory_mb(client.process)
        send(10_000)
        assert memory_mb(client.process) < 1.05 * warm
