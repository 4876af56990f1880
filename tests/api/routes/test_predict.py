import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from tests.support.answers import answer, assert_problem, assert_same_sign
from tests.support.drawing import WALL, draw_hand, encoded


@pytest.mark.parametrize("letter", "BLW")
def test_reads_a_letter(server, photo, letter):
    # curl --data-binary declares a form.
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    response = server.post("/v1/predict", content=photo(letter), headers=headers)
    result = response.json()

    assert list(result) == "request_id model status label predictions hands hints media latency_ms".split()  # noqa: SIM905
    assert (result["status"], result["label"], result["hints"]) == ("ok", letter, [])
    assert result["model"] == {"name": "asl-alphabet", "version": 1}
    assert result["media"] == {"kind": "image", "width": 640, "height": 480}
    assert [(list(hand), hand["handedness"]) for hand in result["hands"]] == [(["box", "handedness", "score"], "right")]
    probabilities = [prediction["probability"] for prediction in result["predictions"]]
    assert len(probabilities) == 5
    assert probabilities == sorted(probabilities, reverse=True)

    latency = result["latency_ms"]
    assert response.headers["server-timing"] == ", ".join(f"{stage};dur={ms}" for stage, ms in latency.items())
    assert list(latency) == ["queue", "decode", "detect", "classify", "total"]
    assert 0 < latency["detect"] < latency["total"]


def test_an_open_palm_is_uncertain(predict, photo):
    result = predict(photo("open"), top_k=100)
    assert (result["status"], result["label"]) == ("uncertain", None)
    assert sorted(prediction["label"] for prediction in result["predictions"]) == list("ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    assert sum(prediction["probability"] for prediction in result["predictions"]) < 0.5


def test_an_empty_wall_has_no_hand(predict):
    result = predict(encoded(Image.new("RGB", (640, 480), WALL)), expect="B")
    assert (result["status"], result["label"], result["predictions"], result["hands"]) == ("no_hand", None, [], [])
    assert result["expected"] == {"label": "B", "probability": 0, "rank": None}


@pytest.mark.parametrize(
    "spell",
    [
        lambda jpeg: base64.b64encode(jpeg).decode(),
        lambda jpeg: "data:image/png;base64," + base64.b64encode(jpeg).decode(),
        lambda jpeg: base64.encodebytes(jpeg).decode().replace("\n", "\r\n"),
        lambda jpeg: base64.urlsafe_b64encode(jpeg).decode().rstrip("="),
    ],
    ids=["plain", "data-url", "wrapped", "url-safe-unpadded"],
)
@pytest.mark.parametrize("padding", [b"", b"\0", b"\0\0"])
def test_base64_in_any_spelling(predict, photo, spell, padding):
    assert answer(predict(json={"image": spell(photo("L") + padding)})) == answer(predict(photo("L")))


def test_the_bytes_decide_the_form(server, predict, photo):
    jpeg = photo("L")
    document = json.dumps({"image": base64.b64encode(jpeg).decode()}, indent=2)
    multipart = b"--x\r\ncontent-disposition: form-data; name=file\r\n\r\n" + jpeg + b"\r\n--x--"
    for body in (jpeg, multipart, document.encode(), document.encode("utf-8-sig")):
        for declared in ("application/json", "multipart/form-data", "image/png"):
            response = server.post("/v1/predict", content=body, headers={"Content-Type": declared})
            assert answer(response.json()) == answer(predict(jpeg))


def test_multipart_of_any_size_and_name(predict, photo):
    large = photo("L") + bytes(3_000_000)
    for files in ({"file": ("é.txt", large, "text/plain")}, {"user": (None, "7"), "file": (None, large)}):
        assert answer(predict(files=files)) == answer(predict(photo("L")))


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotate_turns_a_camera_buffer_upright(predict, photo, degrees):
    result = predict(encoded(draw_hand("L").rotate(degrees, expand=True)), rotate=degrees)
    assert_same_sign(result, predict(photo("L")))
    assert result["media"] == {"kind": "image", "width": 640, "height": 480}


def test_mirrored_changes_only_the_handedness(predict):
    selfie = encoded(ImageOps.mirror(draw_hand("L")))
    plain, mirrored = answer(predict(selfie)), answer(predict(selfie, mirrored=True))
    assert (plain["hands"][0].pop("handedness"), mirrored["hands"][0].pop("handedness")) == ("left", "right")
    assert plain == mirrored
    assert plain["label"] == "L"


def test_expect_ranks_a_label_beyond_top_k(predict, photo):
    everything = predict(photo("L"), top_k=26)["predictions"]
    result = predict(photo("L"), top_k=1, expect=everything[3]["label"])
    assert result["predictions"] == everything[:1]
    assert result["expected"] == {**everything[3], "rank": 4}


@pytest.mark.parametrize(
    ("query", "word"),
    [("topk=3", "topk"), ("top_k=0", "top_k"), ("rotate=45", "270"), ("mirrored=maybe", "mirrored"), ("expect=7", "Z")],
)
def test_a_bad_query_is_named(server, photo, query, word):
    assert_problem(server.post(f"/v1/predict?{query}", content=photo("L")), 422, "invalid_request", word)


@pytest.mark.parametrize(
    ("request_", "status", "code", "word"),
    [
        ({"content": b'{"image": '}, 400, "malformed_body", "JSON"),
        ({"content": b"[" * 100_000}, 400, "malformed_body", "JSON"),
        ({"json": {"image": "photos/hand.jpg"}}, 400, "malformed_body", "base64"),
        ({"json": {"image": ""}}, 400, "empty_body", "empty"),
        ({"json": {"image": 7}}, 422, "invalid_request", "string"),
        ({"json": {"picture": "AAAA"}}, 422, "invalid_request", '"image"'),
        ({"json": {"image": "AAAA", "rotate": 90}}, 422, "invalid_request", "query"),
        ({"json": {"frames": ["AAAA"]}}, 415, "unsupported_media", "Frame 0"),
        ({"files": {"photo": b"x"}}, 422, "invalid_request", "`file`"),
        ({"files": {"file": b"x"}, "data": {"rotate": "90"}}, 422, "invalid_request", "query"),
        ({"files": [("file", b"x"), ("file", b"y")]}, 415, "unsupported_media", "Frame 0"),
        ({"content": b"--x\r\nContent-Disposition: form-data; name=file\r\n\r\nab"}, 400, "malformed_body", "cut off"),
    ],
)
def test_a_bad_body_is_named(server, request_, status, code, word):
    assert_problem(server.post("/v1/predict", **request_), status, code, word)


JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["image", "hands", "landmarks", "width", "height", "items", "x"]), inner)
    ),
)
NEAR_MULTIPART = st.lists(
    st.sampled_from([b"--x", b"--", b"\r\n", b"\r\n\r\n", b"Content-Disposition: form-data; name=file", b":", b"\xff"])
)


@given(body=JSON_VALUES.map(json.dumps) | NEAR_MULTIPART.map(lambda pieces: b"--x" + b"".join(pieces)))
@pytest.mark.parametrize("route", ["predict", "predict-batch"])
def test_no_body_is_a_server_error(server, route, body):
    response = server.post(f"/v1/models/asl-alphabet/{route}", content=body)
    assert response.status_code < 500
    assert "internal_error" not in response.text


def test_a_batch_keeps_its_order_and_a_bad_item_fails_alone(server, predict, photo):
    files = [photo("L"), b"not a picture", photo("B")]
    by_parts = server.post("/v1/models/asl-alphabet/predict-batch", files=[("file", file) for file in files])
    items = [{"image": base64.b64encode(file).decode()} for file in files]
    by_json = server.post("/v1/models/asl-alphabet:1/predict-batch", json={"items": items})
    for response in (by_parts, by_json):
        first, bad, last = response.json()["results"]
        assert [answer(first), answer(last)] == [answer(predict(photo(letter))) for letter in "LB"]
        assert (bad["status"], bad["error"]["code"], bad["error"]["status"]) == ("error", "unsupported_media", 415)


def test_concurrent_requests_get_their_own_answers(predict, photo):
    letters = list("BLW") * 12
    alone = {letter: answer(predict(photo(letter))) for letter in "BLW"}
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda letter: answer(predict(photo(letter))), letters))
    assert together == [alone[letter] for letter in letters]
