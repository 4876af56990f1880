"""The character error rate on words assembled from one signer's stills.

Each letter is one still, held with a little sway. Between letters come a cross-fade and a frame of some
other letter. A doubled letter gets a bounce or a break, and a space is a second with no hand.

Usage: python -m benchmarks.spelling FOLDER [--model NAME] [--model-store DIR]
"""

import argparse
import random
from pathlib import Path

import cv2
import numpy as np

from signserve import Recognizer
from tests.support.filming import video

FPS, SIDE = 15, 480
PHRASES = [
    "HELLO WORLD",
    "GOOD MORNING",
    "COFFEE BREAK",
    "QUICK BROWN FOX",
    "YELLOW BALLOON",
    "VERY HAPPY",
    "MISSISSIPPI",
    "THANK YOU",
    "PUBLIC LIBRARY",
    "SIX GREEN APPLES",
    "DINNER TODAY",
    "WAVE BACK",
]


def still(folder: Path, letter: str, chooser: random.Random) -> np.ndarray:
    picture = cv2.imread(chooser.choice(sorted((folder / letter).iterdir())), cv2.IMREAD_COLOR_RGB)
    height, width, _ = picture.shape
    scale = SIDE / max(height, width)
    picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return shifted(picture, (SIDE - scale * width) / 2, (SIDE - scale * height) / 2)


def shifted(picture: np.ndarray, x: float, y: float) -> np.ndarray:
    matrix = np.array([[1, 0, x], [0, 1, y]], float)
    return cv2.warpAffine(picture, matrix, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)


def assemble(phrase: str, folder: Path, chooser: random.Random) -> list[np.ndarray]:
    wall = np.full((SIDE, SIDE, 3), (150, 140, 125), np.uint8)
    frames, picture = [wall] * 3, wall
    for before, letter in zip(" " + phrase, phrase, strict=False):
        if letter == " ":
            frames += [wall] * FPS
            continue
        if letter != before:
            picture = still(folder, letter, chooser)
            passing = still(folder, chooser.choice("ABCDEFGHIKLMNOPQRSTUVWXY"), chooser)
            frames += [cv2.addWeighted(frames[-1], 0.5, passing, 0.5, 0), passing]
            frames += [cv2.addWeighted(passing, 0.5, picture, 0.5, 0)]
        elif chooser.random() < 0.5:
            frames += [shifted(picture, 0, 0.1 * SIDE * np.sin(phase)) for phase in np.linspace(0, np.pi, 7)[1:-1]]
        else:
            frames += [wall] * 4
        frames += [
            shifted(picture, chooser.gauss(0, 1.5), chooser.gauss(0, 1.5)) for _ in range(chooser.randint(6, 10))
        ]
    return frames


def edit_distance(first: str, second: str) -> int:
    row = list(range(len(second) + 1))
    for index, one in enumerate(first, 1):
        above, row = row, [index]
        for column, other in enumerate(second):
            row.append(min(above[column] + (one != other), above[column + 1] + 1, row[-1] + 1))
    return row[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="<letter>/<file>")
    parser.add_argument("--model", default="asl-alphabet")
    parser.add_argument("--model-store", type=Path)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    recognizer = Recognizer(arguments.model, model_store=arguments.model_store)
    chooser = random.Random(arguments.seed)
    wrong = total = 0
    for phrase in PHRASES * arguments.rounds:
        text = recognizer.predict(video(assemble(phrase, arguments.folder, chooser), FPS)).text
        if text != phrase:
            print(f"{phrase!r} was read as {text!r}")
        wrong, total = wrong + edit_distance(phrase, text), total + len(phrase)
    print(f"{wrong} of {total} characters wrong: {wrong / total:.1%}")


if __name__ == "__main__":
    main()
