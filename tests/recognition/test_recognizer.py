import io
import json

import numpy as np
import pytest
from PIL import Image

from signserve import SignserveError
from tests.answers import answer


def test_every_kind_of_input_gives_the_http_answer(recognizer, predict, photo, tmp_path):
    path = tmp_path / "photo.jpg"
    path.write_bytes(photo("L"))
    image = Image.open(io.BytesIO(photo("L")))
    over_http = answer(predict(photo("L"), top_k=2, landmarks=True, expect="B"))
    for source in (path, str(path), photo("L"), np.asarray(image), np.asarray(image.convert("RGBA"))):
        result = recognizer.predict(source, top_k=2, landmarks=True, expect="B")
        assert answer(json.loads(result.model_dump_json())) == over_http


def test_a_view_of_an_array_is_read(recognizer, photo):
    bgr = np.asarray(Image.open(io.BytesIO(photo("L"))))[..., ::-1].copy()
    assert recognizer.predict(bgr[..., ::-1]).predictions == recognizer.predict(photo("L")).predictions


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        ("no-such-file.jpg", {}, "No such file"),
        (np.zeros((48, 64, 3), np.float32), {}, "uint8"),
        (np.zeros((3, 48, 64), np.uint8), {}, "height first"),
        (np.zeros((0, 0, 3), np.uint8), {}, "uint8"),
        (np.zeros((48, 64, 3), np.uint8), {"topk": 1}, "topk"),
    ],
)
def test_a_wrong_call_is_named(recognizer, source, options, words):
    with pytest.raises(SignserveError, match=words):
        recognizer.predict(source, **options)
