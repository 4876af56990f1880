"""Runs the serving pipeline's decoder and tracker over a data set of clips."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from signserve.errors import SignserveError, UnsupportedMediaError
from signserve.hands.take import Moment, Recorder, Take, signing_part, spread_over
from signserve.media.clip import TimedFrame
from signserve.media.frame import Frame
from signserve.recognition.pipeline import Pipeline, kind_of
from signserve.store.manifest import Architecture
from signserve.training.clip_views import ClipRetake
from signserve.training.dataset import Sample, clips_and_stills
from signserve.training.decoys import make_decoy, replay
from signserve.training.detections import Detections, View, mention, mention_handless, on_every_core
from signserve.training.recipe import Recipe

_POSES_PER_CLIP = 4
# Thousands of poses are held at once.
_POSE_SIDE = 224


class Takes:
    def __init__(self, pipeline: Pipeline, architecture: Architecture) -> None:
        self._pipeline = pipeline
        self._architecture = architecture

    def map[Answer](
        self,
        use: Callable[[Sample, list[Take]], Answer],
        samples: Sequence[Sample],
        title: str,
        retakes_by: Recipe | None = None,
    ) -> Iterator[Answer]:
        """Calls `use`, on every core, with each clip as it is and then retaken, and with each decoy."""
        clips = [sample for sample in samples if not sample.is_pose]
        yield from on_every_core(
            lambda sample: use(sample, self._takes(sample, retakes_by)), clips, title, self._pipeline
        )
        pools = self._pose_pools([sample for sample in samples if sample.is_pose])

        def decoy(job: tuple[Sample, list[Moment], int]) -> Answer:
            sample, poses, number = job
            assert sample.borrowed
            random = np.random.default_rng([*f"{sample.borrowed.source}/{sample.group}".encode(), number])
            if not (sample.borrowed.in_order and number % 2):
                return use(sample, [make_decoy(poses, random)])
            # Through the tracker, or its slips would occur only in signs, and be learned as a mark of one.
            frames = replay(poses, random)
            retake = ClipRetake(frames[0].frame, random, mirror=False, replace_board=False)
            filmed = [TimedFrame(time_s, retake(frame, time_s)) for time_s, frame in frames]
            return use(sample, self._track(filmed if random.random() < 0.5 else frames))

        jobs = [(sample, poses, number) for sample, poses, count in pools for number in range(count)]
        yield from on_every_core(decoy, jobs, "Making decoys", self._pipeline)

    def _takes(self, sample: Sample, recipe: Recipe | None) -> list[Take]:
        """Empty for a file that cannot be read."""
        try:
            content = sample.path.read_bytes()
            if kind_of(content) != "clip":
                raise UnsupportedMediaError("This is a still picture, and the model reads clips.")
            frames = self._pipeline.open_clip(content).frames(self._architecture.frame_rate)
            rotate = sample.borrowed.rotate if sample.borrowed else 0
            upright = (TimedFrame(time_s, frame.rotated(rotate)) for time_s, frame in frames)
            takes = self._track(upright, recipe, hashlib.sha256(content).digest())
        except (OSError, SignserveError) as error:
            mention(f"Skipping {sample.path}: {error}")
            return []
        if not takes[0]:
            mention_handless(sample)
        return takes

    def _track(self, frames: Iterable[TimedFrame], recipe: Recipe | None = None, identity: bytes = b"") -> list[Take]:
        count = 1 + (recipe.retakes if recipe else 0)
        watchers = [self._pipeline.watcher() for _ in range(count)]
        recorders = [Recorder(self._architecture.picture_side) for _ in range(count)]
        retakes: list[ClipRetake] = []
        for time_s, frame in frames:
            if recipe and not retakes:
                retakes = [
                    ClipRetake(
                        frame,
                        np.random.default_rng([*identity, recipe.seed, number]),
                        mirror=number % 2 == 0,
                        replace_board=recipe.replace_board,
                    )
                    for number in range(recipe.retakes)
                ]
            views = [frame, *(retake(frame, time_s) for retake in retakes)]
            for view, watcher, recorder in zip(views, watchers, recorders, strict=True):
                recorder.add(watcher.see(view, time_s))
        return [signing_part(recorder.moments) for recorder in recorders]

    def _pose_pools(self, samples: list[Sample]) -> list[tuple[Sample, list[Moment], int]]:
        """For each borrowing and group: a sample to stand for it, its poses, and how many decoys to make."""

        def of_still(_: Sample, views: list[View]) -> list[Moment]:
            return [Moment(0, frame.shrunk(_POSE_SIDE), tuple(hands)) for frame, hands in views]

        def of_clip(sample: Sample) -> list[Moment]:
            takes = [take for take in self._takes(sample, None) if take]
            return [_shrunk(moment) for take in takes for moment in spread_over(take, _POSES_PER_CLIP)]

        clips, stills = clips_and_stills(samples)
        found = [
            *on_every_core(of_clip, clips, "Finding poses", self._pipeline),
            *Detections(self._pipeline).map(of_still, stills, "Finding poses"),
        ]
        pools: dict[tuple[int, str], list[tuple[Sample, list[Moment]]]] = defaultdict(list)
        for sample, moments in zip(clips + stills, found, strict=True):
            if poses := [moment for moment in moments if moment.hands]:
                pools[id(sample.borrowed), sample.group].append((sample, poses))
        return [
            (first, [pose for _, poses in pool for pose in poses], round(len(pool) * first.borrowed.decoys))
            for pool in pools.values()
            if (first := pool[0][0]).borrowed
        ]


def _shrunk(moment: Moment) -> Moment:
    picture = moment.picture
    if not isinstance(picture, Frame):
        # No branch reads pixels, so none were kept.
        picture = Frame(picture.width, picture.height, np.zeros((picture.height, picture.width, 3), np.uint8))
    return replace(moment, picture=picture.shrunk(_POSE_SIDE))
