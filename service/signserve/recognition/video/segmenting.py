"""Finds where each sign ends in a stream, and has a clip model classify it."""

from dataclasses import replace

from signserve.hands.tracking.sequence import MOTION_THRESHOLD, SequenceBuffer, TrackedFrame, movement, signing_part
from signserve.media.clip import Sampler
from signserve.recognition.model import Model
from signserve.recognition.video.transcript import Sign, Transcript

# A sign ends when the hands have been gone, or still, or in no frame at all for this long.
# The times fall just short of round figures, so that a frame at 10 a second meets them despite rounding.
_GONE_S, _STILL_S, _SILENT_S = 0.49, 0.79, 1.5
_LONGEST_SIGN_S = 6


class SignSegmenter(Transcript):
    """Turns a stream's tracked frames into words, one for each movement between rests."""

    def __init__(self, model: Model) -> None:
        super().__init__(model.signs)
        self._model = model
        self._wanted = Sampler(model.manifest.frame_rate)
        self._reset()

    def _reset(self) -> None:
        self._buffer = SequenceBuffer(self._model.manifest.picture_side)
        # When the hands last moved, and how they were then.
        self._pose: TrackedFrame | None = None
        self._seen_s = 0.0
        self._unclassified = self._moved = False
        self._just_written: int | None = None

    def add(self, tracked: TrackedFrame) -> Sign | None:
        """Take the next frame, and return the sign that it ends, if any. Only a sure one is added to the text."""
        if not self._wanted(tracked.time_s):
            return None
        ended = None
        if self._pose and tracked.time_s - self._seen_s >= (_SILENT_S if tracked.hands else _GONE_S):
            ended = self.flush()
        self._buffer.add(tracked)
        self._buffer.forget_before(tracked.time_s - _LONGEST_SIGN_S)
        if not tracked.hands:
            return ended

        self._seen_s = tracked.time_s
        if not self._pose:
            self._pose, self._unclassified = tracked, True
        elif _has_moved(self._pose, tracked):
            self._pose, self._unclassified, self._moved = tracked, True, True
        elif self._moved and tracked.time_s - self._pose.time_s >= _STILL_S:
            ended = self._classify()
            # The pose that one movement ends in may be the one that the next starts from.
            self._buffer.forget_before(self._pose.time_s)
        else:
            # A hand that has only now been found is watched from here on.
            pair = tuple(before or now for before, now in zip(self._pose.pair, tracked.pair, strict=True))
            self._pose = replace(self._pose, pair=pair)
        return ended

    def flush(self) -> Sign | None:
        """Classify the sign in progress now, and return it."""
        ended = self._classify() if self._unclassified else None
        self._reset()
        return ended

    def _classify(self) -> Sign | None:
        self._unclassified = self._moved = False
        sequence = signing_part(self._buffer.frames)
        classification = self._model.classify_sequence(sequence)
        decision, previous, self._just_written = classification.decision, self._just_written, None
        # Lowering the hands from a sign's last pose looks much like the sign.
        if not decision or (decision.sure and decision.best == previous):
            return None
        sign = Sign(classification, decision, sequence[0].time_s, sequence[-1].time_s)
        if decision.sure:
            self._just_written = decision.best
            self.write(sign)
            self.end_word()
        return sign


def _has_moved(pose: TrackedFrame, tracked: TrackedFrame) -> bool:
    both = [(before, now) for before, now in zip(pose.pair, tracked.pair, strict=True) if before and now]
    return not both or any(movement(tracked.picture, before, now) > MOTION_THRESHOLD for before, now in both)
