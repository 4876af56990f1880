import gzip
import zlib
from collections import Counter

import pytest

from signserve.runtime.resources import usable_cores
from tests.support.answers import assert_problem
from tests.support.filming import held, video
from tests.support.processes import eventually, metric, serving
from tests.support.sockets import begin_post, finish
from tests.support.streaming import assert_refused, streaming

LIMITS = ("--max-queue", 4, "--max-body-bytes", 3_000_000, "--max-held-bytes", 2_000_000, "--upload-timeout", 1000)


@pytest.fixture(scope="module")
def small(server):
    with serving("--models", "asl-alphabet", *LIMITS) as client:
        yield client


@pytest.fixture(scope="module")
def long_clip():
    return video(held(("L", 50)), encoding={"preset": "ultrafast"})


def test_a_burst_gets_answers_and_quick_refusals(small, photo):
    responses = []
    while not any(each.status == 503 for each in responses):
        responses += map(finish, [begin_post(small, photo("L")) for _ in range(300)])
    assert Counter(each.status for each in responses).keys() == {200, 503}
    for each in responses:
        if each.status == 503:
            assert (each.document["code"], each.getheader("Retry-After")) == ("overloaded", "2")
    assert metric(small, "requests_total", outcome="overloaded") == sum(each.status == 503 for each in responses)
    assert small.get("/readyz").status_code == 200


def test_a_batch_longer_than_the_queue_is_answered_whole(small, photo):
    response = small.post("/v1/models/asl-alphabet/predict-batch", files=[("file", photo("L"))] * 20)
    assert [each["label"] for each in response.json()["results"]] == ["L"] * 20


def test_long_clips_hold_up_no_short_work_and_are_dropped_when_their_clients_leave(small, long_clip, photo):
    answered = metric(small, "requests_total", outcome="ok")
    connections = []
    for _ in range(usable_cores() + 1):
        connections.append(begin_post(small, long_clip))
        eventually(lambda: metric(small, "held_bytes") == len(connections) * len(long_clip))
    eventually(lambda: metric(small, "queue_depth"))
    assert small.post("/v1/predict", content=photo("L")).json()["label"] == "L"
    assert small.post("/v1/predict", content=video(held(("L", 0.5)))).json()["text"] == "L"
    assert metric(small, "queue_depth")

    for connection in connections:
        connection.close()
    eventually(lambda: metric(small, "requests_total", outcome="client_gone") >= len(connections))
    assert metric(small, "queue_depth") + metric(small, "held_bytes") == 0
    assert metric(small, "requests_total", outcome="ok") == answered + 2
    # Those that were running stop at their next frame, of the 500 that each has.
    runs = metric(small, "batch_size_count")
    assert small.post("/v1/predict", content=video(held(("L", 0.5)))).json()["text"] == "L"
    assert metric(small, "batch_size_count") - runs <= 4 * (len(connections) + 5)


def test_the_bytes_held_are_bounded(small, long_clip, photo):
    with begin_post(small, long_clip.ljust(1_999_000, b"\0")):
        eventually(lambda: metric(small, "held_bytes") == 1_999_000)
        response = small.post("/v1/predict", content=photo("L").ljust(1_500_000))
        assert_problem(response, 503, "overloaded", "--max-held-bytes")
    eventually(lambda: not metric(small, "held_bytes"))
    assert small.post("/v1/predict", content=photo("L") + bytes(2_500_000)).json()["label"] == "L"


def test_a_stalled_upload_and_an_idle_stream_time_out(server, photo):
    with serving("--models", "asl-digits", "--upload-timeout", 0.2, "--stream-idle-timeout", 0.2) as client:
        response = finish(begin_post(client, photo("L"), sent=100))
        assert (response.status, response.document["code"]) == (408, "upload_timeout")
        assert metric(client, "held_bytes") == 0
        with streaming(client, "asl-digits") as socket:
            assert_refused(socket, "idle", 4408)


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_compressed_bodies_are_read_within_the_limit(small, photo, encoding, compress):
    def post(body):
        return small.post("/v1/predict", content=body, headers={"Content-Encoding": encoding})

    whole = compress(photo("L") + bytes(2 * 2**20 - len(photo("L"))))
    assert post(whole).json()["label"] == post(iter([whole[:99], whole[99:]])).json()["label"] == "L"
    assert_problem(post(compress(bytes(50_000_000))), 413, "too_large", "--max-body-bytes")
    for broken in (whole[:-9], whole + b"more", photo("L")):
        assert_problem(post(broken), 400, "malformed_body", encoding)


def test_what_would_be_slow_to_open_is_refused(small):
    assert_problem(small.post("/v1/predict", content=b"[" + b"1," * 10**6 + b"1]"), 413, "too_large", "values")
    unknown = small.post("/v1/predict", content=b"x", headers={"Content-Encoding": "br"})
    assert_problem(unknown, 415, "unsupported_media", "gzip")
