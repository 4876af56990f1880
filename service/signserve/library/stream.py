"""`Stream`, which reads live video inside the caller's own process."""

from time import monotonic

from signserve.library.inputs import Media, source_of
from signserve.recognition.bodies import FrameTime, validate
from signserve.recognition.result import StreamResult
from signserve.recognition.stopwatch import Stopwatch
from signserve.recognition.video.session import StreamSession


class Stream:
    """One live video, from `Recognizer.stream`. It answers as the WebSocket does. One thread at a time may call it."""

    def __init__(self, session: StreamSession, max_pixels: int) -> None:
        self._session = session
        self._max_pixels = max_pixels
        self._pushed = 0

    @property
    def text(self) -> str:
        """What has been spelled or signed so far."""
        return self._session.text

    def push(self, frame: Media, time_s: float | None = None) -> StreamResult:
        """Read the next picture or landmarks body, and return its result with the text so far.

        `time_s` is the frame's time in seconds, which must not go back. Without it the clock is used, so give it for
        any video that is not live.
        """
        number, arrived_s, stopwatch = self._pushed, monotonic(), Stopwatch()
        self._pushed += 1
        if time_s is None and isinstance(frame, dict):
            time_s = frame.get("time_s")
        time_s = validate(FrameTime, {"time_s": time_s}).time_s
        return self._session.read(source_of(frame, self._max_pixels), number, time_s, arrived_s, stopwatch)

    def flush(self) -> StreamResult:
        """End the sign in progress, as at the end of a video, and return the result with the text so far."""
        return self._session.flush()

    def reset(self) -> None:
        """Forget the hands, the text and the time."""
        self._session.reset()
