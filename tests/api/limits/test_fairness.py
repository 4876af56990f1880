"""Whatever one client sends, the others are still served."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.filming import held, video
from tests.support.processes import eventually, metric, serving
from tests.support.sockets import begin_post, finish
from tests.support.streaming import assert_refused, next_message, streaming

ALICE, BOB = ({"X-API-Key": name} for name in ("alice", "bob"))
STREAMS = 24


@pytest.fixture(scope="module")
def shared(server):
    limits = ("--max-queue", 2, "--max-streams", STREAMS, "--max-held-bytes", 20_000_000, "--upload-timeout", 1000)
    with serving("--models", "asl-alphabet", *limits, env={"SIGNSERVE_API_KEYS": "alice,bob"}) as client:
        yield client


@pytest.fixture(autouse=True)
def _at_rest(shared):
    eventually(lambda: not metric(shared, "held_bytes") + metric(shared, "streams_open"))


def test_photos_are_served_beside_busy_streams(shared, photo):
    done = threading.Event()

    def film():
        with streaming(shared, additional_headers=ALICE) as socket:
            while not done.is_set():
                socket.send(photo("L"))
                assert next_message(socket)["label"] == "L"

    with ThreadPoolExecutor(STREAMS) as pool:
        filming = [pool.submit(film) for _ in range(STREAMS)]
        try:
            eventually(lambda: metric(shared, "streams_open") == STREAMS)
            statuses = [shared.post("/v1/predict", content=photo("L"), headers=ALICE).status_code for _ in range(5)]
        finally:
            done.set()
    assert statuses == [200] * 5
    assert not any(each.exception() for each in filming)


@pytest.mark.parametrize("other", ["another key's photo", "a clip", "a batch of clips"])
def test_a_flood_of_photos_refuses_only_that_keys_photos(shared, photo, other):
    clip = video(held(("L", 0.3)))
    form = b'--x\r\nContent-Disposition: form-data; name="file"\r\n\r\n' + clip + b"\r\n--x--\r\n"
    body, path, key = {
        "another key's photo": (photo("L"), "/v1/predict", BOB),
        "a clip": (clip, "/v1/predict", ALICE),
        "a batch of clips": (form, "/v1/models/asl-alphabet/predict-batch", ALICE),
    }[other]

    def sent_amid_refusals():
        before = [begin_post(shared, photo("L"), **ALICE) for _ in range(40)]
        amid = begin_post(shared, body, path, **key)
        after = [begin_post(shared, photo("L"), **ALICE) for _ in range(10)]
        statuses = [finish(each).status for each in (*before, *after)]
        answer = finish(amid).document
        assert answer.get("results", [answer])[0]["status"] == "ok"
        return statuses[39] == statuses[40] == 503

    eventually(sent_amid_refusals)


def test_a_key_takes_its_share_of_the_streams(shared, photo):
    with ExitStack() as stack:
        alices = [stack.enter_context(streaming(shared, additional_headers=ALICE)) for _ in range(STREAMS)]
        for _ in range(STREAMS // 2):
            stack.enter_context(streaming(shared, additional_headers=BOB))
            assert_refused(alices.pop(), "too_many_streams", 1013)
        for key in (ALICE, BOB):
            with streaming(shared, await_ready=False, additional_headers=key) as socket:
                assert_refused(socket, "too_many_streams", 1013)
        alices[-1].send(photo("L"))
        assert next_message(alices[-1])["label"] == "L"


def test_an_idle_stream_holds_nothing(shared, photo):
    with ExitStack() as stack:
        for _ in range(3):
            socket = stack.enter_context(streaming(shared, additional_headers=ALICE))
            socket.send(photo("L").ljust(9_000_000))
            assert next_message(socket)["label"] == "L"
        assert metric(shared, "held_bytes") == 0


def unfinished(server, sizes, key):
    """Uploads that lack only their last byte."""
    uploads = [begin_post(server, bytes(size + 1), sent=size, **key) for size in sizes]
    eventually(lambda: metric(server, "held_bytes") == sum(sizes))
    return uploads


@pytest.mark.parametrize(
    ("size", "key"), [(100_000, ALICE), (9_000_000, BOB)], ids=["a smaller upload", "another key's upload"]
)
def test_an_unfinished_upload_gives_way_to(shared, photo, size, key):
    first, second = unfinished(shared, [9_999_000] * 2, ALICE)
    assert shared.post("/v1/predict", content=photo("L").ljust(size), headers=key).json()["label"] == "L"
    assert metric(shared, "held_bytes") == 9_999_000
    for upload in (first, second):
        upload.sendall(b"\0")
    assert sorted(finish(each).document["code"] for each in (first, second)) == ["overloaded", "unsupported_media"]


def test_uploads_that_trickle_give_way_to_a_larger_one(shared, photo):
    uploads = unfinished(shared, [999_000] * 20, ALICE)
    body = photo("L").ljust(1_500_000)
    eventually(lambda: shared.post("/v1/predict", content=body, headers=ALICE).status_code == 200, seconds=60)
    assert metric(shared, "held_bytes") == 18 * 999_000
    for upload in uploads:
        upload.close()
