"""The limits on JSON and on forms fall exactly where the manual says."""

import base64
import json

import pytest
from PIL import Image

from tests.support.answers import assert_problem
from tests.support.drawing import encoded


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        (b"[" + b"[[[[]]]]," * 60_000 + b"0]", "200,000 values"),
        (b"[" + b'{"a":{"a":{"a":0}}},' * 60_000 + b"0]", "200,000 values"),
        (rb'["\"", "\\", ' + b"0," * 200_000 + b"0]", "200,000 values"),
        (b"[" + (b"1" * 4000 + b",") * 2001 + b"0]", "outside strings"),
    ],
    ids=["lists", "objects", "after escapes", "long numbers"],
)
def test_json_that_is_slow_to_parse_is_refused(server, extra, words):
    assert_problem(server.post("/v1/predict", content=b'{"extra": %s}' % extra), 413, "too_large", words)


@pytest.mark.parametrize("shift", range(2))
def test_what_is_in_strings_is_not_counted(predict, photo, shift):
    image = base64.encodebytes(photo("L").ljust(2_000_000)).decode()
    note = " " * shift + '"' * 300_000 + ",[{" * 300_000
    assert predict(b"\xef\xbb\xbf" + json.dumps({"note": note, "image": image}).encode())["label"] == "L"


def test_a_form_holds_a_thousand_files_and_their_rate(server):
    def post(count):
        files = [("file", encoded(Image.new("RGB", (8, 8))))] * count
        return server.post("/v1/models/asl-alphabet/predict", files=files, data={"fps": "240"})

    assert post(1000).json()["media"]["duration_s"] == 4.167
    assert_problem(post(1001), 413, "too_large", "1,000")
