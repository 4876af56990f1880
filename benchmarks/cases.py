"""What the speed benchmark sends to each server."""

import base64
import json
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageOps

from benchmarks.inputs import FPS, filmed
from benchmarks.load import request
from tests.support.drawing import encoded
from tests.support.filming import video

LETTERS, WORDS = "asl-alphabet", "isl-emergency"
PAIR, FULL_SIZE = "ismail-multi", "khan-within-blocks"
# One hand in colour, and two in grey.
FOOTAGE = {"one hand": "frames/L.jpg", "two hands": "isl-emergency/signer-09/accident/001.mp4"}

type Form = Callable[[str, bytes], bytes]


def raw(model: str, file: bytes) -> bytes:
    return request(f"/v1/models/{model}/predict", file)


def multipart(model: str, file: bytes) -> bytes:
    start = b'--boundary7f3a\r\nContent-Disposition: form-data; name="file"; filename="a.jpg"\r\n\r\n'
    return raw(model, start + file + b"\r\n--boundary7f3a--\r\n")


def in_base64(model: str, file: bytes) -> bytes:
    return raw(model, json.dumps({"image": base64.b64encode(file).decode()}).encode())


def v2_binary(model: str, file: bytes) -> bytes:
    media = {"name": "media", "datatype": "BYTES", "shape": [1], "parameters": {"binary_data_size": len(file) + 4}}
    header = json.dumps({"inputs": [media], "parameters": {"binary_data_output": True}}).encode()
    body = header + struct.pack("<I", len(file)) + file
    return request(f"/v2/models/{model}/infer", body, **{"Inference-Header-Content-Length": len(header)})


def for_litserve(model: str, file: bytes) -> bytes:
    body = json.loads(file) if file.startswith(b"{") else {"image": base64.b64encode(file).decode()}
    return request("/predict", json.dumps(body | {"model": model}).encode(), **{"Content-Type": "application/json"})


class Case(NamedTuple):
    name: str
    files: list[bytes]
    rounds: int
    model: str = LETTERS
    form: Form = raw
    # What the peers are asked for, if not the same model.
    peers_model: str | None = None

    def messages(self, server: str) -> list[bytes]:
        model = self.model if server == "signserve" else self.peers_model or self.model
        return [(for_litserve if server == "litserve" else self.form)(model, file) for file in self.files]


def jpegs(folder: Path, every: int = 1) -> list[bytes]:
    return [path.read_bytes() for path in sorted(folder.rglob("*.jpg"))[::every]]


def picture_cases(data: Path) -> Iterator[Case]:
    frames, large = jpegs(data / "frames"), jpegs(data / "formats")
    for name, form in {"raw": raw, "multipart": multipart, "base64": in_base64, "v2 binary": v2_binary}.items():
        yield Case(f"640 px JPEG, {name}", frames, 5, form=form)
    yield Case("Another signer's JPEGs", jpegs(data / "asl/rehman", 20), 3)
    yield Case("640 px JPEG, against bare MediaPipe", frames, 5, peers_model="bare")
    yield Case("No hand", jpegs(data / "no-hands"), 5)
    yield Case("12 MP JPEG", large, 15)
    yield Case("12 MP JPEG, peers decoding it in full", large, 8, peers_model="unreduced")
    photo = ImageOps.exif_transpose(Image.open(min((data / "formats").glob("*.jpg"))))
    yield Case("12 MP HEIC", [encoded(photo, "HEIF", quality=50, enc_params={"preset": "ultrafast"})], 6)
    yield Case("1080p PNG", [encoded(ImageOps.fit(photo, (1080, 1920)), "PNG")], 20)
    yield Case("DenseNet121 & VGG16, untrained", frames[:10], 4, PAIR)


def clip_cases(data: Path) -> Iterator[Case]:
    for name, path in FOOTAGE.items():
        for height, megabits in ((720, 4), (1080, 8)):
            clip = clip_of(data / path, height, megabits)
            yield Case(f"3 s at {height}p, {len(clip) * 8 / 3e6:.1f} Mbit/s, {name}", [clip], 4, WORDS)
    yield Case("Full-size CBAM-3DResNet, untrained", [clip_of(data / FOOTAGE["one hand"], 720, 4)], 4, FULL_SIZE)


def clip_of(source: Path, height: int, megabits: int, repeats: int = 1) -> bytes:
    frames = filmed(source, height) * repeats
    return video(frames, FPS, bit_rate=megabits * 1_000_000, encoding={"preset": "veryfast"})
