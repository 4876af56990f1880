import gc
import inspect
import io
import json
import weakref
from importlib.metadata import version
from itertools import islice, repeat

import numpy as np
import pytest
from PIL import Image

import signserve
from signserve import Recognizer, SignserveError
from signserve.recognition.result import Options
from tests.support.answers import answer
from tests.support.drawing import draw_hand, encoded
from tests.support.filming import held, video


def test_every_kind_of_input_gives_the_http_answer(recognizer, predict, photo, tmp_path):
    path = tmp_path / "photo.jpg"
    path.write_bytes(photo("L"))
    image = Image.open(io.BytesIO(photo("L")))
    over_http = answer(predict(photo("L"), top_k=2, landmarks=True, expect="B"))
    arrays = np.asarray(image), np.asarray(image.convert("RGBA"))
    for source in (path, str(path), photo("L"), io.BytesIO(photo("L")), image, *arrays):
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
        (np.zeros((48, 64, 3), np.uint8), {"top_k": 0}, "top_k"),
        (io.StringIO("text"), {}, '"rb"'),
        (None, {}, "NoneType"),
        ({"hands": [{"landmarks": []}], "width": 640, "height": 480}, {}, "21"),
    ],
)
def test_a_wrong_call_is_named(recognizer, source, options, words):
    with pytest.raises(SignserveError, match=words):
        recognizer.predict(source, **options)


@pytest.mark.parametrize("mode", ["RGB", "P", "L", "LA", "RGBA"])
def test_a_pil_image_gives_its_files_answer(recognizer, mode):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = draw_hand("L").transpose(Image.Transpose.ROTATE_90).convert(mode, palette=Image.Palette.ADAPTIVE)
    file = encoded(sideways, "PNG", exif=exif)
    result = recognizer.predict(Image.open(io.BytesIO(file)))
    assert (result.label, result.media.width) == ("L", 640)
    assert answer(result.model_dump()) == answer(recognizer.predict(file).model_dump())


def test_a_large_pil_image_is_left_as_it_is(recognizer):
    image = Image.open(io.BytesIO(encoded(draw_hand("L").resize((2560, 1920)))))
    assert recognizer.predict(image).label == "L"
    assert image.size == (2560, 1920)


def test_a_pil_image_that_is_cut_off_is_named(recognizer, photo):
    with pytest.raises(SignserveError, match="cut off"):
        recognizer.predict(Image.open(io.BytesIO(photo("L")[:2000])))


def test_a_landmarks_body_gives_the_http_answer(recognizer, predict, photo):
    points = predict(photo("V"), landmarks=True)["hands"][0]["landmarks"]
    over_http = predict(json={"hands": [{"landmarks": points}], "width": 640, "height": 480})
    for landmarks in (points, np.array(points)):
        result = recognizer.predict({"hands": [{"landmarks": landmarks}], "width": 640, "height": 480})
        assert (result.label, answer(result.model_dump())) == ("V", answer(over_http))


def test_predict_many_keeps_the_order_and_goes_on_after_a_bad_item(recognizer, photo):
    items = [photo("L"), video(held(("B", 0.5))), b"no picture", "no-such-file.jpg", *map(photo, "VWBLVW")]
    results = recognizer.predict_many(items, top_k=1)
    assert [(each.label, len(each.predictions)) for each in islice(results, 2)] == [("L", 1), ("B", 1)]
    for words in ("no known format", "No such file"):
        with pytest.raises(SignserveError, match=words):
            next(results)
    assert [each.label for each in results] == list("VWBLVW")


def test_predict_many_takes_an_endless_source_that_refills_one_array(recognizer):
    def camera():
        buffer = np.empty((480, 640, 3), np.uint8)
        for pictures in repeat([np.asarray(draw_hand(pose)) for pose in "LVB"]):
            for picture in pictures:
                buffer[:] = picture
                yield buffer

    assert [each.label for each in islice(recognizer.predict_many(camera()), 9)] == list("LVB") * 3


def test_predict_many_refuses_a_lone_path(recognizer):
    with pytest.raises(SignserveError, match="several"):
        recognizer.predict_many("photo.jpg")


def test_leaving_the_block_releases_the_model(photo):
    with Recognizer("asl-digits", max_pixels=400_000) as recognizer:
        assert recognizer.predict(photo("V")).label == "2"
        with pytest.raises(SignserveError, match="400,000 pixels"):
            recognizer.predict(np.zeros((700, 700), np.uint8))
        model = weakref.ref(recognizer.model)
    gc.collect()
    assert model() is None
    with pytest.raises(SignserveError, match="closed"):
        recognizer.predict(photo("V"))


@pytest.mark.parametrize(("method", "lacks"), [("predict", ""), ("predict_many", ""), ("stream", "fps")])
def test_the_keywords_are_the_query_options(method, lacks):
    parameters = inspect.signature(getattr(Recognizer, method)).parameters.values()
    assert {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY} == {
        name: default for name, default in Options() if name != lacks
    }


def test_the_public_surface():
    public = ["Recognizer", "Result", "SignserveError", "Stream", "StreamResult", "evaluate", "train"]
    assert dir(signserve) == sorted([*public, "__version__"])
    assert [getattr(signserve, name).__name__ for name in public] == public
    assert signserve.__version__ == version("signserve")
