"""Clips and streams beside the stock stack: both on one core, taking turns on the same frames.

Each source, a clip or a picture, is made into 3 s of 720p H.264 at 30 frames a second. The clip goes
to `isl-emergency`; its frames, as 640-pixel JPEGs, are streamed to `asl-alphabet`.

Usage: make bench-video ARGS="FILE..."
"""

import argparse
import base64
import io
import json
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.peers import pinned_servers
from tests.filming import jpeg, video
from tests.processes import listening
from tests.streaming import next_message, streaming

FPS, FRAMES, WIDTH, HEIGHT = 30, 90, 1280, 720


def frames_of(source: Path) -> list[np.ndarray]:
    """The source stretched to 3 s, with the sway and grain of a camera held in the hand."""
    with av.open(source) as container:
        pictures = [each.to_ndarray(format="rgb24") for each in container.decode(video=0)]
    random = np.random.default_rng(0)
    frames = []
    for number in range(FRAMES):
        picture = pictures[number * len(pictures) // FRAMES]
        height, width, _ = picture.shape
        scale, sway = HEIGHT / height, 25 * np.sin(number / 9)
        matrix = np.array([[scale, 0, (WIDTH - scale * width) / 2 + sway], [0, scale, sway / 3]])
        moved = cv2.warpAffine(picture, matrix, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE)
        frames.append(cv2.add(moved, random.integers(0, 6, moved.shape, np.uint8)))
    return frames


def pyav_alone_ms(clip: bytes) -> float:
    """Decoding and nothing else: no frame is converted to RGB."""
    started = time.perf_counter()
    with av.open(io.BytesIO(clip)) as container:
        for _ in container.decode(video=0):
            pass
    return (time.perf_counter() - started) * 1000


def streamed(client, messages: list[str]) -> tuple[float, list[str]]:
    """The mean time for a frame, since a median would hide the frames that search for a hand."""
    with streaming(client) as socket:
        started = time.perf_counter()
        replies = [socket.send(message) or next_message(socket) for message in messages]
        milliseconds = (time.perf_counter() - started) * 1000 / len(messages)
    return milliseconds, [next((each["label"] for each in reply["predictions"]), "") for reply in replies]


def compare(source: Path, clients: dict, rounds: int) -> None:
    frames = frames_of(source)
    clip = video(frames, FPS, bit_rate=4_000_000)
    pictures = (base64.b64encode(jpeg(cv2.resize(each, (640, 360), interpolation=cv2.INTER_AREA))) for each in frames)
    messages = [json.dumps({"image": each.decode(), "time_s": n / FPS}) for n, each in enumerate(pictures)]

    times, letters = defaultdict(list), {}
    for _ in range(1 + rounds):
        times["alone"].append(pyav_alone_ms(clip))
        for name, client in clients.items():
            latency = client.post("/v1/models/isl-emergency/predict", content=clip).json()["latency_ms"]
            times["decode", name].append(latency["decode"])
            times["after decoding", name].append(latency["total"] - latency["decode"])
            times["whole clip", name].append(latency["total"])
            frame_ms, letters[name] = streamed(client, messages)
            times["streamed frame", name].append(frame_ms)
    # The first round only warms up.
    median = {key: np.median(values[1:]) for key, values in times.items()}

    print(f"{source.name}: {len(clip) * 8 / 3e6:.1f} Mbit/s, PyAV alone {median['alone']:.0f} ms")
    for stage in ("streamed frame", "decode", "after decoding", "whole clip"):
        ours, theirs = median[stage, "signserve"], median[stage, "stock"]
        print(f"  {stage:<16} {ours:>7.1f} ms   stock {theirs:>7.1f} ms   {theirs / ours:.2f}×")
    found = {name: f"{np.mean([each != '' for each in labels]):.0%}" for name, labels in letters.items()}
    agreeing = np.mean([ours == theirs for ours, theirs in zip(*letters.values(), strict=True)])
    print(f"  streamed frames with a hand: {found}; same letter on {agreeing:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        clients = {name: stack.enter_context(listening(*server)) for name, server in pinned_servers().items()}
        for source in arguments.sources:
            compare(source, clients, arguments.rounds)


if __name__ == "__main__":
    main()
