"""Runs the serving pipeline's decoder and tracker over a data set of clips."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from signserve.errors import SignserveError, UnsupportedMediaError
from signserve.hands import HandTracker
from signserve.hands.tracking.sequence import HandSequence, SequenceBuffer, TrackedFrame, signing_part, spread_over
from signserve.media.clip import TimedFrame
from signserve.media.frame import Frame
from signserve.recognition.pipeline import Pipeline
from signserve.recognition.sources import kind_of
from signserve.store.manifest import Architecture
from signserve.training.augmentation.clip_views import ClipAugmentation
from signserve.training.augmentation.negatives import make_negative, replay
from signserve.training.data.dataset import Sample, clips_and_stills
from signserve.training.data.detections import Detections, View
from signserve.training.data.progress import parallel_map, warn_no_hand, warn_once
from signserve.training.recipe import Recipe

_POSES_PER_CLIP = 4
# Thousands of poses are held at once.
_POSE_SIDE = 224


class Sequences:
    """Tracks the hands in a data set's clips."""

    def __init__(self, pipeline: Pipeline, architecture: Architecture) -> None:
        self._pipeline = pipeline
        self._architecture = architecture

    def map[Answer](
        self,
        use: Callable[[Sample, list[HandSequence]], Answer],
        samples: Sequence[Sample],
        title: str,
        augment_by: Recipe | None = None,
    ) -> Iterator[Answer]:
        """Yield `use(sample, sequences)` for each clip, and then for each synthetic negative.

        The first sequence is of the clip as it is. With `augment_by`, those of that recipe's augmented views follow.
        """
        clips = [sample for sample in samples if not sample.is_pose]
        yield from parallel_map(
            lambda sample: use(sample, self._sequences(sample, augment_by)), clips, title, self._pipeline
        )
        pools = self._pose_pools([sample for sample in samples if sample.is_pose])

        def negative(job: tuple[Sample, list[TrackedFrame], int]) -> Answer:
            sample, poses, number = job
            assert sample.auxiliary
            random = np.random.default_rng([*f"{sample.auxiliary.source}/{sample.group}".encode(), number])
            if not (sample.auxiliary.in_order and number % 2):
                return use(sample, [make_negative(poses, random)])
            # Through the tracker, or its slips would occur only in signs, and be learned as a mark of one.
            frames = replay(poses, random)
            augment = ClipAugmentation(frames[0].frame, random, mirror=False, replace_board=False)
            filmed = [TimedFrame(time_s, augment(frame, time_s)) for time_s, frame in frames]
            return use(sample, self._track(filmed if random.random() < 0.5 else frames))

        jobs = [(sample, poses, number) for sample, poses, count in pools for number in range(count)]
        yield from parallel_map(negative, jobs, "Making synthetic negatives", self._pipeline)

    def _sequences(self, sample: Sample, recipe: Recipe | None) -> list[HandSequence]:
        """Return a sample's sequences, or none if its file cannot be read."""
        try:
            content = sample.path.read_bytes()
            if kind_of(content) != "clip":
                raise UnsupportedMediaError("This is a still picture, and the model reads clips.")
            frames = self._pipeline.open_clip(content).frames(self._architecture.frame_rate)
            rotate = sample.auxiliary.rotate if sample.auxiliary else 0
            upright = (TimedFrame(time_s, frame.rotated(rotate)) for time_s, frame in frames)
            sequences = self._track(upright, recipe, hashlib.sha256(content).digest())
        except (OSError, SignserveError) as error:
            warn_once(f"Skipping {sample.path}: {error}")
            return []
        if not sequences[0]:
            warn_no_hand(sample)
        return sequences

    def _track(
        self, frames: Iterable[TimedFrame], recipe: Recipe | None = None, identity: bytes = b""
    ) -> list[HandSequence]:
        count = 1 + (recipe.retakes if recipe else 0)
        trackers = [HandTracker(self._pipeline.detector) for _ in range(count)]
        buffers = [SequenceBuffer(self._architecture.picture_side) for _ in range(count)]
        augmentations: list[ClipAugmentation] = []
        for time_s, frame in frames:
            if recipe and not augmentations:
                augmentations = [
                    ClipAugmentation(
                        frame,
                        np.random.default_rng([*identity, recipe.seed, number]),
                        mirror=number % 2 == 0,
                        replace_board=recipe.replace_board,
                    )
                    for number in range(recipe.retakes)
                ]
            views = [frame, *(augment(frame, time_s) for augment in augmentations)]
            for view, tracker, buffer in zip(views, trackers, buffers, strict=True):
                buffer.add(tracker.track(view, time_s))
        return [signing_part(buffer.frames) for buffer in buffers]

    def _pose_pools(self, samples: list[Sample]) -> list[tuple[Sample, list[TrackedFrame], int]]:
        """Return, for each auxiliary data set and group: a sample, its poses, and how many negatives to make."""

        def of_still(_: Sample, views: list[View]) -> list[TrackedFrame]:
            return [TrackedFrame(0, frame.shrunk(_POSE_SIDE), tuple(hands)) for frame, hands in views]

        def of_clip(sample: Sample) -> list[TrackedFrame]:
            sequences = [sequence for sequence in self._sequences(sample, None) if sequence]
            return [_shrunk(tracked) for sequence in sequences for tracked in spread_over(sequence, _POSES_PER_CLIP)]

        clips, stills = clips_and_stills(samples)
        found = [
            *parallel_map(of_clip, clips, "Finding poses", self._pipeline),
            *Detections(self._pipeline).map(of_still, stills, "Finding poses"),
        ]
        pools: dict[tuple[int, str], list[tuple[Sample, list[TrackedFrame]]]] = defaultdict(list)
        for sample, frames in zip(clips + stills, found, strict=True):
            if poses := [tracked for tracked in frames if tracked.hands]:
                pools[id(sample.auxiliary), sample.group].append((sample, poses))
        return [
            (first, [pose for _, poses in pool for pose in poses], round(len(pool) * first.auxiliary.decoys))
            for pool in pools.values()
            if (first := pool[0][0]).auxiliary
        ]


def _shrunk(tracked: TrackedFrame) -> TrackedFrame:
    picture = tracked.picture
    if not isinstance(picture, Frame):
        # No branch reads pixels, so none were kept.
        picture = Frame(picture.width, picture.height, np.zeros((picture.height, picture.width, 3), np.uint8))
    return replace(tracked, picture=picture.shrunk(_POSE_SIDE))
