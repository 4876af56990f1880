"""Follows the hands through one clip or stream."""

from signserve.hands.detector import Detector
from signserve.hands.hand import Hand
from signserve.hands.take import Moment
from signserve.hands.tracking import Tracker
from signserve.media.frame import Frame, Picture


class Watcher:
    def __init__(self, detector: Detector) -> None:
        self.follow = detector.follower()
        self._tracker = Tracker()

    def see(self, frame: Frame, time_s: float) -> Moment:
        return self.moment(frame, self.follow(frame, time_s), time_s)

    def moment(self, picture: Picture, hands: list[Hand], time_s: float) -> Moment:
        """For hands that have already been found."""
        return Moment(time_s, picture, self._tracker.pair(picture, hands, time_s))
