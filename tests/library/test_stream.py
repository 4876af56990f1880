import pytest

from signserve import SignserveError
from tests.support.answers import answer
from tests.support.filming import held, jpeg
from tests.support.streaming import send_frames, streaming


def test_it_answers_as_the_websocket_does(server, recognizer):
    frames = held(("B", 0.5), (None, 1), ("L", 0.5))
    with streaming(server, query="top_k=2") as socket:
        expected = [answer(each) for each in send_frames(socket, frames)]
    stream = recognizer.stream(top_k=2)
    assert [answer(stream.push(jpeg(each), n / 10).model_dump()) for n, each in enumerate(frames)] == expected
    assert stream.text == stream.flush().text == "B L"
    stream.reset()
    assert (stream.text, stream.push(frames[0], 0).frame) == ("", len(frames))


def test_landmarks_spell_by_their_own_times(recognizer, photo):
    stream = recognizer.stream()
    for number, pose in enumerate("LLLLVVVV"):
        hands = recognizer.predict(photo(pose), landmarks=True).model_dump()["hands"]
        result = stream.push({"hands": hands, "width": 640, "height": 480, "time_s": number / 10})
    assert (result.text, result.time_s) == ("LV", 0.7)


def test_the_clock_stands_in_for_a_time(recognizer, photo):
    stream = recognizer.stream()
    while not (result := stream.push(photo("W"))).text:
        assert result.label == "W"
    assert result.text == "W"


@pytest.mark.parametrize(
    ("frame", "time_s", "words"),
    [(None, 0.5, "went back"), (None, float("nan"), "time_s"), ([b""], 2, "one frame"), (b"text", 2, "format")],
)
def test_a_bad_frame_is_named_and_the_stream_goes_on(recognizer, photo, frame, time_s, words):
    stream = recognizer.stream()
    stream.push(photo("L"), 1)
    with pytest.raises(SignserveError, match=words):
        stream.push(frame or photo("L"), time_s)
    assert stream.push(photo("L"), 1.25).text == "L"
