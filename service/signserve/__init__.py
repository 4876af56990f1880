"""Recognise sign-language signs, in Python or over HTTP."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from signserve.errors import SignserveError

if TYPE_CHECKING:
    from signserve.recognition.recognizer import Recognizer
    from signserve.recognition.result import Result

__all__ = ["Recognizer", "Result", "SignserveError"]

# Imported on first use, so that `signserve --help` does not wait for NumPy and OpenCV.
_LAZY = {"Recognizer": "signserve.recognition.recognizer", "Result": "signserve.recognition.result"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'signserve' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
