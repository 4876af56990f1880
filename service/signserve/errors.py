"""Every error signserve raises on purpose. A message says what to change; `code` is stable."""

from collections.abc import Iterable, Mapping
from typing import Any


class SignserveError(Exception):
    code = "internal_error"
    status = 500


class EmptyBodyError(SignserveError):
    """The body, or a file in it, has no bytes."""

    code = "empty_body"
    status = 400


class MalformedBodyError(SignserveError):
    """The JSON, base64 or multipart wrapping is broken."""

    code = "malformed_body"
    status = 400


class UnreadableMediaError(SignserveError):
    """A known format, but cut off or damaged."""

    code = "unreadable_media"
    status = 400


class ClientGoneError(SignserveError):
    """No one is left to hear it; it is for the log and the metrics."""

    code = "client_gone"
    status = 400


class UnauthorisedError(SignserveError):
    """The key is missing or unknown."""

    code = "unauthorized"
    status = 401


class ForbiddenOriginError(SignserveError):
    code = "forbidden_origin"
    status = 403


class ModelNotFoundError(SignserveError):
    """There is no such model or version."""

    code = "model_not_found"
    status = 404


class SlowUploadError(SignserveError):
    """The upload stalled, or took too long."""

    code = "upload_timeout"
    status = 408


class IdleStreamError(SignserveError):
    code = "idle"
    status = 408


class TooLargeError(SignserveError):
    """The input is over a limit, which the message names."""

    code = "too_large"
    status = 413


class UnsupportedMediaError(SignserveError):
    """It is not an image or a clip in a known format."""

    code = "unsupported_media"
    status = 415


class InvalidRequestError(SignserveError):
    """An option or field is wrong, or the model cannot read this kind of input."""

    code = "invalid_request"
    status = 422


class InvalidLandmarksError(InvalidRequestError):
    """The landmarks are not in MediaPipe's normalised form."""

    code = "invalid_landmarks"


class NotReadyError(SignserveError):
    """The models are still loading."""

    code = "not_ready"
    status = 503


class DrainingError(SignserveError):
    """The server is shutting down."""

    code = "draining"
    status = 503


class OverloadedError(SignserveError):
    """A queue, or the room for uploads, is full."""

    code = "overloaded"
    status = 503


class TooManyStreamsError(SignserveError):
    code = "too_many_streams"
    status = 503


class CheckpointError(SignserveError):
    """A stored version that cannot be served."""

    code = "model_unavailable"
    status = 503


class SetupError(SignserveError):
    """A setting, the device or the hand networks."""

    code = "setup_error"


class DataError(SignserveError):
    """A data set or recipe that cannot be trained on."""

    code = "data_error"


def describe_fields(faults: Iterable[Mapping[str, Any]], most: int = 3) -> str:
    """Pydantic's error list as one line, without the offending values, which may be megabytes."""
    lines = [
        f"{'.'.join(map(str, fault['loc']))[:80]}: {fault['msg'].removeprefix('Value error, ')}".lstrip(": ")
        for fault in list(faults)[:most]
    ]
    return "; ".join(lines)
