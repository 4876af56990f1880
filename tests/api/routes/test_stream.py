import json

import pytest

from tests.support.answers import assert_same_sign
from tests.support.filming import frame, held, jpeg
from tests.support.processes import eventually, metric, serving
from tests.support.streaming import assert_refused, next_message, send_frames, streaming


def test_a_frame_gets_the_http_result(server, predict, photo):
    with streaming(server, query="top_k=2&landmarks=true", subprotocols=["signserve.v1"]) as socket:
        assert socket.subprotocol == "signserve.v1"
        assert socket.ready["model"] == {"name": "asl-alphabet", "version": 1}
        socket.send(photo("L"))
        result = next_message(socket)
    assert (result["type"], result["frame"], result["time_s"], result["text"]) == ("result", 0, 0, "")
    assert (len(result["predictions"]), len(result["hands"][0]["landmarks"])) == (2, 21)
    assert_same_sign(result, predict(photo("L")))
    assert metric(server, "requests_total", model="asl-alphabet", outcome="ok", transport="stream") >= 1


def test_the_text_grows_to_what_the_clip_spells(server, recognizer):
    frames = held(("B", 0.5), ("V", 0.1), ("L", 0.5), (None, 0.3), ("L", 0.5), (None, 1), ("W", 0.5))
    with streaming(server) as socket:
        results = send_frames(socket, frames)
    assert [each["frame"] for each in results] == list(range(len(frames)))
    assert results[-1]["text"] == recognizer.predict(frames).text == "BLL W"
    assert all(results[-1]["text"].startswith(each["text"]) for each in results)
    segments = [each["segment"] for each in results if "segment" in each]
    assert [(each["label"], each["start_s"]) for each in segments] == [("B", 0), ("L", 0.6), ("L", 1.4), ("W", 2.9)]


def test_a_gap_is_no_space_and_reset_starts_again(server):
    with streaming(server) as socket:
        send_frames(socket, held(("B", 0.4), (None, 0.1)))
        assert send_frames(socket, held(("L", 0.4)), start_s=30)[-1]["text"] == "BL"
        assert "reset" in send_frames(socket, held(("L", 0.1)))[0]["error"]["detail"]
        socket.send('{"type": "reset"}')
        last = send_frames(socket, held(("V", 0.4)))[-1]
        assert (last["text"], last["frame"]) == ("V", 13)
        socket.send('{"type": "flush"}')
        assert next_message(socket)["text"] == "V"


def test_arrival_time_stands_in(server, photo):
    with streaming(server) as socket:
        results = []
        while not (results and results[-1]["text"]):
            socket.send(photo("W"))
            results.append(next_message(socket))
    assert results[-1]["text"] == "W"
    assert results[-1]["time_s"] >= 0.19


def test_landmarks_spell(server, predict, photo):
    with streaming(server) as socket:
        for number, pose in enumerate("LLLLVVVV"):
            hands = predict(photo(pose), landmarks=True)["hands"]
            socket.send(json.dumps({"hands": hands, "width": 640, "height": 480, "time_s": number / 10}))
            result = next_message(socket)
    assert (result["text"], result["media"]["kind"]) == ("LV", "landmarks")


def test_a_bad_frame_does_not_close_the_socket(server, photo):
    bad = [b"", photo("L")[:600], "hello", "[]", '{"type": "dance"}', '{"image": "AAAA", "time_s": NaN}']
    with streaming(server) as socket:
        for number, message in enumerate(bad):
            socket.send(message)
            reply = next_message(socket)
            assert (reply["type"], reply["frame"], reply["error"]["status"] // 100) == ("error", number, 4)
        socket.send(photo("L"))
        result = next_message(socket)
    assert (result["label"], result["frame"]) == ("L", len(bad))


def test_the_newest_frame_wins_and_commands_keep_their_turn(server):
    def frames_dropped_from_a_burst():
        before = metric(server, "stream_frames_dropped_total")
        with streaming(server) as socket:
            for message in [jpeg(frame("B"))] * 199 + [jpeg(frame("L")), '{"type": "flush"}', jpeg(frame("V"))]:
                socket.send(message)
            results = [next_message(socket)]
            while results[-1]["frame"] < 200:
                results.append(next_message(socket))
        assert [(each["frame"], each["label"]) for each in results[-3:]] == [(199, "L"), (199, "L"), (200, "V")]
        assert metric(server, "stream_frames_dropped_total") - before == 202 - len(results)
        return 202 - len(results)

    eventually(frames_dropped_from_a_burst)


@pytest.mark.parametrize(
    ("model", "query", "code", "close_code"),
    [("nope", "", "model_not_found", 4404), ("asl-alphabet", "rotate=45", "invalid_request", 4422)],
)
def test_refusals_are_readable(server, model, query, code, close_code):
    with streaming(server, model, query, await_ready=False) as socket:
        assert_refused(socket, code, close_code)


def test_connections_are_bounded():
    with serving("--models", "asl-alphabet", "--max-streams", 2, "--stream-idle-timeout", 1000) as client:
        with streaming(client), streaming(client):
            with streaming(client, await_ready=False) as third:
                assert_refused(third, "too_many_streams", 1013)
            assert metric(client, "streams_open") == 2
        eventually(lambda: not metric(client, "streams_open"))
        with streaming(client):
            assert metric(client, "streams_open") == 1
