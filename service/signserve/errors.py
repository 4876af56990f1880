"""Every error that signserve raises on purpose. The docstrings also describe them in the OpenAPI document."""

from collections.abc import Iterable, Mapping
from typing import Any

# How much of a client's own text a message may repeat.
MAX_QUOTED_LENGTH = 80
_MAX_FAULTS = 3


class SignserveError(Exception):
    """The base of signserve's errors.

    The message says what to change. `code` is stable, for programs, and `status` is the HTTP status.
    """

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
    """The file is in a known format, but is cut off or damaged."""

    code = "unreadable_media"
    status = 400


class ClientGoneError(SignserveError):
    """The client left before its answer. Only the log and the metrics see this error."""

    code = "client_gone"
    status = 400


class UnauthorisedError(SignserveError):
    """The key is missing or unknown."""

    code = "unauthorized"
    status = 401


class ForbiddenOriginError(SignserveError):
    """The page that opened a stream is not from an allowed origin."""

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
    """A stream's client has sent or read nothing for too long."""

    code = "idle"
    status = 408


class TooLargeError(SignserveError):
    """The input is over a limit, which the message names."""

    code = "too_large"
    status = 413


class UnsupportedMediaError(SignserveError):
    """The file is not an image or a clip in a known format."""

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
    """The worker already has as many open streams as it may."""

    code = "too_many_streams"
    status = 503


class CheckpointError(SignserveError):
    """The stored version is damaged, or cannot run here."""

    code = "model_unavailable"
    status = 503


class SetupError(SignserveError):
    """A setting is wrong, or the device or the hand networks are not available."""

    code = "setup_error"


class DataError(SignserveError):
    """A data set or a recipe cannot be trained on."""

    code = "data_error"


def without_traceback[Error: BaseException](error: Error) -> Error:
    """Return an error with its traceback and its causes removed.

    Their frames hold uploads and pixels, and often the error itself, so that only a garbage collection would free them.
    """
    error.__cause__ = error.__context__ = None
    return error.with_traceback(None)


def describe_fields(faults: Iterable[Mapping[str, Any]]) -> str:
    """Return Pydantic's first few errors as one line, without the offending values, which may be megabytes."""
    lines = [
        f"{'.'.join(map(str, fault['loc']))[:MAX_QUOTED_LENGTH]}: {fault['msg'].removeprefix('Value error, ')}".lstrip(
            ": "
        )
        for fault in list(faults)[:_MAX_FAULTS]
    ]
    return "; ".join(lines)
