"""Finds where each sign ends in a stream, and has a clip model read it."""

from dataclasses import replace

from signserve.hands.take import STIRRING, Moment, Recorder, movement, signing_part
from signserve.media.clip import Sampler
from signserve.recognition.model import Model
from signserve.recognition.transcript import Sign, Transcript

# A sign ends when the hands have been gone, or still, or unheard of for this long.
_GONE_S, _STILL_S, _SILENT_S = 0.49, 0.79, 1.5
_LONGEST_SIGN_S = 6


class Spotter(Transcript):
    def __init__(self, model: Model) -> None:
        super().__init__(model.signs)
        self._model = model
        self._wanted = Sampler(model.manifest.frame_rate)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._recorder = Recorder(self._model.manifest.picture_side)
        # When the hands last moved, and how they were then.
        self._pose: Moment | None = None
        self._seen_s = 0.0
        self._unread = self._moved = False
        self._just_written: int | None = None

    def add(self, moment: Moment) -> Sign | None:
        """Returns a sign that has just ended. Only one that is sure was written."""
        if not self._wanted(moment.time_s):
            return None
        ended = None
        if self._pose and moment.time_s - self._seen_s >= (_SILENT_S if moment.hands else _GONE_S):
            ended = self.flush()
        self._recorder.add(moment)
        self._recorder.forget_before(moment.time_s - _LONGEST_SIGN_S)
        if not moment.hands:
            return ended

        self._seen_s = moment.time_s
        if not self._pose:
            self._pose, self._unread = moment, True
        elif _stirred(self._pose, moment):
            self._pose, self._unread, self._moved = moment, True, True
        elif self._moved and moment.time_s - self._pose.time_s >= _STILL_S:
            ended = self._read()
            # The pose that one movement ends in may be the one that the next starts from.
            self._recorder.forget_before(self._pose.time_s)
        else:
            # A hand that has only now been found is watched from here on.
            pair = tuple(before or now for before, now in zip(self._pose.pair, moment.pair, strict=True))
            self._pose = replace(self._pose, pair=pair)
        return ended

    def flush(self) -> Sign | None:
        ended = self._read() if self._unread else None
        self._start_afresh()
        return ended

    def _read(self) -> Sign | None:
        self._unread = self._moved = False
        take = signing_part(self._recorder.moments)
        reading = self._model.read_take(take)
        verdict, previous, self._just_written = reading.verdict, self._just_written, None
        # Lowering the hands from a sign's last pose looks much like the sign.
        if not verdict or (verdict.sure and verdict.best == previous):
            return None
        sign = Sign(reading, verdict, take[0].time_s, take[-1].time_s)
        if verdict.sure:
            self._just_written = verdict.best
            self.write(sign)
            self.end_word()
        return sign


def _stirred(pose: Moment, moment: Moment) -> bool:
    both = [(before, now) for before, now in zip(pose.pair, moment.pair, strict=True) if before and now]
    return not both or any(movement(moment.picture, before, now) > STIRRING for before, now in both)
