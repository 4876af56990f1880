import json
import re
import subprocess
import sys

import numpy as np
from PIL import Image

from tests.support.answers import answer
from tests.support.filming import held, video
from tests.support.processes import ROOT, signserve


def test_the_readme_sample(server):
    assert re.fullmatch(r"examples/L.jpg: L \d+%\n", signserve("predict", "examples/L.jpg", cwd=ROOT).stdout)


def test_json_has_a_line_for_each_file_and_goes_on_after_a_bad_one(predict, photo, tmp_path):
    files = [tmp_path / name for name in ("bad.jpg", "good.jpg")]
    files[0].write_bytes(photo("L")[:900])
    files[1].write_bytes(photo("L"))
    done = signserve("predict", *files, "--json", check=False)
    bad, good = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, bad["error"]["code"]) == (1, "unreadable_media")
    assert answer(good) == answer(predict(photo("L")))


def test_annotate_draws_the_hand_and_overwrites_nothing(server, photo, tmp_path):
    original = tmp_path / "photo.jpg"
    original.write_bytes(photo("L"))
    signserve("predict", original, original, "--annotate", tmp_path)

    assert original.read_bytes() == photo("L")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["photo-2.jpg", "photo-3.jpg", "photo.jpg"]
    red, green, _ = np.asarray(Image.open(tmp_path / "photo-2.jpg"), int)[100:].transpose(2, 0, 1)
    assert (green - red > 100).sum() > 500


def test_a_folder_stands_for_its_pictures_and_clips(server, photo, tmp_path):
    files = {
        "a.JPG": photo("L"),
        "deeper/not-utf-8-\udce9": photo("V"),
        "empty.png": b"",
        "z.mp4": video(held(("B", 0.5))),
    }
    clutter = {"notes.txt": b"text", "Thumbs.db": b"x", "._a.JPG": b"x", ".hidden/b.jpg": photo("B")}
    for name, content in (files | clutter).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    done = signserve("predict", ".", "--model", "asl-alphabet", "--json", cwd=tmp_path, check=False)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(each["file"], each.get("label")) for each in lines] == list(zip(files, ["L", "V", None, "B"], strict=True))
    assert (done.returncode, lines[2]["error"]["code"]) == (1, "empty_body")


def test_a_folder_with_no_pictures_is_named(tmp_path):
    done = signserve("predict", tmp_path, check=False)
    assert (done.returncode, done.stderr) == (1, f"Error: {tmp_path} holds no pictures or clips.\n")


def test_a_pipe_can_be_annotated(server, photo, tmp_path):
    command = [sys.executable, "-m", "signserve", "predict", "/dev/stdin", "--annotate", tmp_path]
    assert subprocess.check_output(command, input=photo("L")).startswith(b"/dev/stdin: L ")
    assert [path.name for path in tmp_path.iterdir()] == ["stdin.jpg"]
