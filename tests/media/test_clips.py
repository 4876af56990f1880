import base64
import io
import random
import struct
import threading

import av
import cv2
import numpy as np
import pytest

from signserve import Recognizer, SignserveError
from signserve.media.decode_ahead import DecodeAhead
from tests.support.answers import answer, assert_problem
from tests.support.filming import FORMS, frame, gif, held, index_first, jpeg, moving, video
from tests.support.processes import memory_mb, serving

ROUTE = "/v1/models/asl-alphabet/predict"


@pytest.fixture(scope="module")
def frames():
    """L and then B, drifting so that no two frames are alike."""
    return moving("L", (0, 0), (0.03, 0), 0.5, 30) + moving("B", (0.03, 0), (0.07, 0), 0.9, 30)


@pytest.fixture(scope="module")
def clean(recognizer, frames):
    return recognizer.predict(frames, fps=30)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_frames_result(recognizer, frames, clean, form):
    result = recognizer.predict(FORMS[form](frames))
    assert (result.status, result.label, result.text) == ("ok", "B", "LB")
    assert (result.media.kind, result.media.width, result.media.height) == ("clip", 480, 360)
    assert result.media.duration_s == pytest.approx(1.4, abs=0.1)
    assert result.segments[1].start_s == pytest.approx(0.5, abs=0.11)
    assert result.hands[0].handedness == "right"
    assert result.hands[0].box == pytest.approx(clean.hands[0].box, abs=0.03)


@pytest.mark.parametrize("size", [(480, 360), (640, 480), (1600, 1200)])
@pytest.mark.parametrize("look", ["grey", "dark"])
def test_grey_and_dark_clips_of_any_size_give_the_clean_result(recognizer, frames, clean, look, size):
    changed = [cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) if look == "grey" else each // 5 for each in frames]
    result = recognizer.predict([cv2.resize(each, size) for each in changed], fps=30)
    assert result.text == "LB"
    assert result.hands[0].box == pytest.approx(clean.hands[0].box, abs=0.03)


@pytest.mark.parametrize(("format", "codec"), [("mp4", "libx264"), ("matroska", "libx264"), ("avi", "mpeg4")])
def test_tags_that_are_not_utf_8_change_nothing(recognizer, frames, format, codec):
    tagged = video(frames, 30, format, codec, title="cafe au lait")
    assert tagged.count(b"cafe au lait")
    assert recognizer.predict(tagged.replace(b"cafe au lait", "café au lait".encode("latin-1"))).text == "LB"


def test_every_body_gives_one_result(server):
    frames = held(("L", 0.4), ("B", 0.6), fps=5)
    pictures = [jpeg(each) for each in frames]
    texts = [base64.b64encode(each).decode() for each in pictures]
    files = [("file", each) for each in pictures]
    listed = [
        server.post(ROUTE, json={"frames": texts, "fps": 5}),
        server.post(ROUTE, json={"frames": texts, "times_s": [1.7e9 + n / 5 for n in range(5)]}),
        server.post(ROUTE, json={"frames": texts}, params={"fps": 5}),
        server.post(ROUTE, files=files, data={"fps": "5"}),
    ]
    clip = video(frames, 5)
    whole = [
        server.post(ROUTE, content=clip),
        server.post(ROUTE, files={"file": ("photo.jpg", clip, "image/jpeg")}),
        server.post(ROUTE, json={"clip": "data:video/mp4;base64," + base64.b64encode(clip).decode()}),
    ]
    for responses in (listed, whole):
        first, *others = (answer(response.json()) for response in responses)
        assert [(each["label"], each["start_s"], each["end_s"]) for each in first["segments"]] == [
            ("L", 0, 0.4),
            ("B", 0.4, 1),
        ]
        assert others == [first] * len(others)
    assert server.post(ROUTE, files=files).json()["media"]["duration_s"] == 0.5
    batch = server.post(f"{ROUTE}-batch", files=[("file", clip), ("file", pictures[0])]).json()["results"]
    assert [(each["media"]["kind"], each.get("text")) for each in batch] == [("clip", "LB"), ("image", None)]


def test_rotate_turns_a_clip(recognizer):
    assert recognizer.predict(video([np.rot90(each) for each in held(("L", 0.5))]), rotate=90).text == "L"


def test_a_long_frame_is_a_held_letter(recognizer):
    assert recognizer.predict(gif([frame("L"), frame("V"), frame("B")], [600, 100, 600])).text == "LB"


@pytest.mark.parametrize("model", ["asl-alphabet", "isl-emergency"])
def test_a_clip_with_no_hand(server, model):
    result = server.post(f"/v1/models/{model}/predict", content=video(held((None, 1)))).json()
    assert (result["status"], result["label"], result["predictions"], result["hands"]) == ("no_hand", None, [], [])
    assert (result["media"]["width"], result["media"]["duration_s"]) == (480, 1)


@pytest.mark.parametrize(
    "form", ["H.264 with its index at the end", "VP9", "MPEG-4 in AVI", "Motion JPEG in AVI", "GIF", "index first"]
)
def test_a_clip_cut_off_is_refused(server, frames, form, tmp_path):
    noise = np.random.default_rng(0)
    grainy = [each + noise.integers(0, 12, each.shape, np.uint8) for each in frames]
    content = index_first(video(grainy, 30), tmp_path) if form == "index first" else FORMS[form](grainy)
    assert server.post(ROUTE, content=content).status_code == 200
    assert_problem(server.post(ROUTE, content=content[: len(content) // 2]), 400, "unreadable_media", "whole file")


@pytest.mark.parametrize("form", ["H.264 with its index at the end", "HEVC in MOV", "VP9", "MPEG-4 in AVI"])
def test_a_clip_with_its_middle_overwritten_is_refused(server, frames, form):
    content = bytearray(FORMS[form](frames))
    third = len(content) // 3
    content[third : 2 * third] = random.Random(0).randbytes(third)
    assert_problem(server.post(ROUTE, content=bytes(content)), 400, "unreadable_media")


def test_decoding_ahead_changes_no_answer_and_leaves_no_thread(recognizer, frames, monkeypatch):
    content = video(frames, 30)
    results = []
    for clips_helped in (0, 1):
        monkeypatch.setattr(recognizer.pipeline, "_decode_ahead", DecodeAhead(clips_helped))
        with pytest.raises(SignserveError, match="Frame 9"):
            recognizer.predict([*frames[:9], b"no picture", *frames[:9]])
        results.append(answer(recognizer.predict(content).model_dump()))
    assert results[0] == results[1]
    assert not [thread for thread in threading.enumerate() if "decoding" in thread.name]


def test_an_interrupted_recording_is_read_as_far_as_it_goes(recognizer, frames):
    assert recognizer.predict(FORMS["VP8 with no duration"](frames)[:-300]).text == "LB"


def test_damage_gives_a_result_or_a_refusal(recognizer):
    chooser = random.Random(1)
    frames = [each[::6, ::6] for each in moving("B", (0, 0), (0.2, 0), 0.2, 30)]
    statuses = set()
    for form in FORMS.values():
        content = form(frames)
        for _ in range(8):
            damaged = bytearray(content)
            for _ in range(chooser.randint(1, 12)):
                damaged[chooser.randrange(len(damaged))] = chooser.randrange(256)
            try:
                recognizer.predict(bytes(damaged))
                statuses.add(200)
            except SignserveError as error:
                statuses.add(error.status)
    assert {200, 400} <= statuses <= {200, 400, 413, 415}


@pytest.mark.parametrize(
    "template",
    ["ffconcat version 1.0\nfile '{}'\n", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"],
)
def test_a_playlist_is_refused_unread(recognizer, tmp_path, monkeypatch, template):
    (tmp_path / "private.mp4").write_bytes(video(held(("L", 0.5))))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SignserveError, match="no known format"):
        recognizer.predict(template.format("private.mp4").encode())


def test_sound_alone_is_refused(server):
    with av.open(buffer := io.BytesIO(), "w", "mp4") as container:
        sound = container.add_stream("aac", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        container.mux([*sound.encode(silence), *sound.encode()])
    assert_problem(server.post(ROUTE, content=buffer.getvalue()), 415, "unsupported_media", "no video")


def test_limits(server):
    specks = [np.full((16, 16, 3), level, np.uint8) for level in range(62)]
    for content in (video(specks, 1), video(specks, 1, "webm", "libvpx", live=True), gif(specks, 1000)):
        assert_problem(server.post(ROUTE, content=content), 413, "too_large", "60 seconds", "--max-clip-seconds")
    slow = {"frames": ["AAAA"] * 2, "times_s": [0, 100]}
    assert_problem(server.post(ROUTE, json=slow), 413, "too_large", "--max-clip-seconds")

    for width, height in ((4400, 2400), (7680, 4320)):
        huge = video([np.zeros((height, width, 3), np.uint8)], codec="mpeg4" if width > 5000 else "libx264")
        assert_problem(server.post(ROUTE, content=huge), 413, "too_large", f"{width}×{height}", "--max-clip-pixels")
    declared = bytearray(gif(specks[:2]))
    declared[6:10] = struct.pack("<HH", 8000, 8000)
    assert_problem(server.post(ROUTE, content=bytes(declared)), 413, "too_large", "--max-clip-pixels")
    with pytest.raises(SignserveError, match="--max-clip-frames"):
        Recognizer("asl-alphabet", max_clip_frames=50).predict(video(specks, 30))


@pytest.mark.parametrize(
    ("body", "status", "code", "word"),
    [
        ({"frames": []}, 422, "invalid_request", "empty"),
        ({"frames": "AAAA"}, 422, "invalid_request", "list"),
        ({"frames": ["AAAA"], "fps": 0}, 422, "invalid_request", "fps"),
        ({"frames": ["AAAA"], "fps": 5, "times_s": [0]}, 422, "invalid_request", "not both"),
        ({"frames": ["AAAA"] * 2, "times_s": [0]}, 422, "invalid_request", "times_s"),
        ({"frames": ["AAAA"] * 2, "times_s": [1, 0]}, 422, "invalid_request", "in order"),
        ({"frames": ["AAAA", "?"]}, 400, "malformed_body", "frames.1"),
        ({"frames": ["/9j/"]}, 400, "unreadable_media", "Frame 0"),
    ],
)
def test_bad_lists_of_frames(server, body, status, code, word):
    assert_problem(server.post(ROUTE, json=body), status, code, word)


@pytest.mark.long
@pytest.mark.parametrize("model", ["asl-alphabet", "isl-emergency"])
def test_memory_does_not_grow_with_length(model):
    swing = moving("open", (-0.2, 0), (0.2, 0), 1.5) + moving("open", (0.2, 0), (-0.2, 0), 1.5)
    large = [each.repeat(2, 0).repeat(2, 1) for each in swing]
    with serving("--models", model) as client:
        peaks = []
        for repeats in (2, 2, 20):
            assert client.post("/v1/predict", content=video(large * repeats)).status_code == 200
            peaks.append(memory_mb(client.process.pid, "VmHWM"))
    assert peaks[2] < 1.1 * peaks[1]
