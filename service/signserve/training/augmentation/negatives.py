"""Makes clips of no sign out of single poses: held, moved, waved, or melted into each other.

A model that has seen only its own few signs takes every movement for one of them.
"""

import cmath
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from signserve.hands import Hand
from signserve.hands.tracking.sequence import HandSequence, TrackedFrame, signing_part
from signserve.media.clip import TimedFrame
from signserve.media.frame import Frame
from signserve.runtime import Array

_FRAME_RATE = 10
# Mean difference in levels, beyond which two neighbouring pictures are not of one recording.
_OTHER_SCENE = 14


class _Pose(NamedTuple):
    frame: Frame
    # Each hand's joints in the frame's pixels; the first hand leads.
    hands: list[Array]


def make_negative(frames: Sequence[TrackedFrame], random: Generator) -> HandSequence:
    """Return a synthetic clip of no sign, made by moving and blending a few of these poses."""
    poses = _assorted(frames, random)
    steps = int(random.uniform(0.8, 3) * _FRAME_RATE)
    size = _size(poses[0].hands[0])
    still = random.random() < 0.3
    shifts, turns = _gesture(steps, random) * (0 if still else 1)
    partner = str(random.choice(["stays", "follows", "mirrors"], p=[0.5, 0.25, 0.25]))
    if partner == "mirrors":
        axis = poses[0].hands[0][:, 0].mean() + size * random.uniform(0.2, 1.3) * random.choice([-1, 1])
        poses = [_Pose(frame, [lead, lead * (-1, 1, 1) + (2 * axis, 0, 0)]) for frame, (lead, *_) in poses]

    sequence = []
    for step, position in enumerate(_progress(steps, random) * (len(poses) - 1)):
        frame, (lead, *others) = _between(poses, position)
        shift, turn = size * shifts[step], turns[step].real
        matrix = _similarity(lead[0], cmath.rect(1, turn), shift)
        hands = [_moved(lead, matrix)]
        for other in others:
            echo = {"stays": (0, 0), "follows": (turn, shift), "mirrors": (-turn, -shift.conjugate())}[partner]
            hands.append(_moved(other, _similarity(other[0], cmath.rect(1, echo[0]), echo[1])))
        sequence.append(_tracked_frame(step / _FRAME_RATE, _warped(frame, matrix), hands))
    return signing_part(sequence)


def replay(poses: Sequence[TrackedFrame], random: Generator) -> list[TimedFrame]:
    """Return a run of neighbouring pictures as a clip, for poses that are frames of real movements."""
    start, rate = int(random.integers(len(poses))), random.uniform(4, _FRAME_RATE)
    frames = [_pose(tracked).frame for tracked in poses[start : start + int(random.integers(5, 16))]]
    cuts = (np.abs(_thumbnail(one) - _thumbnail(other)).mean() > _OTHER_SCENE for one, other in pairwise(frames))
    length = next((number for number, cut in enumerate(cuts, 1) if cut), len(frames))
    # A run that a cut has left short is played there and back.
    order = [*range(length), *range(length - 2, -1, -1)] if length < 5 else range(length)
    return [TimedFrame(step / rate, frames[index]) for step, index in enumerate(order)]


def _assorted(frames: Sequence[TrackedFrame], random: Generator) -> list[_Pose]:
    """Return one to three poses, each brought to the first one's place and size."""
    first, extra, *later = (_pose(frames[index]) for index in random.integers(len(frames), size=4))
    lead = first.hands[0]
    poses = [first]
    for pose in later[: random.choice(3, p=[0.45, 0.4, 0.15])]:
        matrix = _onto(pose.hands[0], lead)
        poses.append(_Pose(_warped(pose.frame, matrix, first.frame), [_moved(pose.hands[0], matrix), *first.hands[1:]]))
    if len(first.hands) == 1 and random.random() < 0.25:
        beside = np.append(random.normal((0, 0.4), 0.7) * _size(lead), 0)
        second = _moved(extra.hands[0], _onto(extra.hands[0], lead)) + beside
        poses = [_Pose(frame, [*hands, second]) for frame, hands in poses]
    return poses


def _progress(steps: int, random: Generator) -> Array:
    """Return a course from 0 to 1 with a hold at each end, or there and back a few times."""
    time = np.linspace(0, 1, steps)
    if random.random() < 0.3:
        return np.asarray(0.5 - 0.5 * np.cos(time * np.pi * random.uniform(2, 6)))
    start, end = random.uniform(0, 0.4, 2)
    return np.interp(time, (start, 1 - end), (0, 1))


def _gesture(steps: int, random: Generator) -> Array:
    """Return a random movement: shifts, as x + yi in hand sizes, and rotations about the wrist."""
    reach = cmath.rect(random.uniform(0.15, 1.6), random.uniform(0, 2 * np.pi))
    beat = np.linspace(0, 2 * np.pi * random.uniform(0.8, 4), steps) + random.uniform(0, 2 * np.pi)
    match random.choice(["stroke", "shake", "circle", "wave"]):
        case "stroke":
            stroke = _progress(steps, random)
            return np.array([reach * stroke, random.normal(0, 0.4) * stroke])
        case "shake":
            return np.array([reach / 2 * np.sin(beat), random.normal(0, 0.1) * np.sin(beat)])
        case "circle":
            return np.array([reach / 2 * np.exp(1j * beat * random.choice([-1, 1])), 0 * beat])
    return np.array([random.uniform(0, 0.5) * np.sin(beat), random.uniform(0.1, 0.6) * np.sin(beat)], complex)


def _between(poses: list[_Pose], position: float) -> _Pose:
    before, after, near = poses[int(position)], poses[int(np.ceil(position))], poses[round(position)]
    blended = [one + (other - one) * (position % 1) for one, other in zip(before.hands, after.hands, strict=False)]
    return _Pose(near.frame, blended + near.hands[len(blended) :])


def _pose(tracked: TrackedFrame) -> _Pose:
    assert isinstance(tracked.picture, Frame)
    frame = Frame.of(tracked.picture.pixels)
    hands = [hand.points(frame.width, frame.height) for hand in tracked.hands]
    return _Pose(frame, sorted(hands, key=lambda hand: float(hand[:, 1].mean())))


def _tracked_frame(time_s: float, frame: Frame, hands: list[Array]) -> TrackedFrame:
    found = [Hand((hand / (frame.width, frame.height, frame.width)).astype(np.float32), 1, None) for hand in hands]
    return TrackedFrame(time_s, frame, (*found, None)[:2])


def _size(hand: Array) -> float:
    return float(np.ptp(hand[:, :2], axis=0).max())


def _thumbnail(frame: Frame) -> Array:
    return cv2.resize(frame.pixels, (16, 16), interpolation=cv2.INTER_AREA).astype(int)


def _onto(hand: Array, target: Array) -> Array:
    def palm(joints: Array) -> float:
        return float(np.linalg.norm(joints[[5, 9, 17]] - joints[0], axis=1).mean())

    return _similarity(hand[0], palm(target) / palm(hand), complex(*(target[0] - hand[0])[:2]))


def _similarity(pivot: Array, factor: complex, shift: complex) -> Array:
    """Return the 2×3 map that multiplies by `factor` about `pivot`, then adds `shift`."""
    offset = complex(*pivot[:2]) * (1 - factor) + shift
    return np.array([[factor.real, -factor.imag, offset.real], [factor.imag, factor.real, offset.imag]])


def _moved(hand: Array, matrix: Array) -> Array:
    return np.column_stack([hand[:, :2] @ matrix[:, :2].T + matrix[:, 2], hand[:, 2] * np.hypot(*matrix[0, :2])])


def _warped(frame: Frame, matrix: Array, onto: Frame | None = None) -> Frame:
    size = (onto or frame).width, (onto or frame).height
    return Frame.of(np.asarray(cv2.warpAffine(frame.pixels, matrix, size, borderMode=cv2.BORDER_REPLICATE), np.uint8))
