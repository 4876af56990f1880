"""Recognise sign-language signs, in Python or over HTTP. `__all__` is the whole public surface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from signserve.errors import SignserveError

if TYPE_CHECKING:
    from signserve.library.recognizer import Recognizer
    from signserve.library.stream import Stream
    from signserve.library.training import evaluate, train
    from signserve.recognition.result import Result, StreamResult

__version__ = "0.1.0"
__all__ = ["Recognizer", "Result", "SignserveError", "Stream", "StreamResult", "__version__", "evaluate", "train"]

# Imported on first use, so that `signserve --help` does not wait for NumPy and OpenCV.
_LAZY = {
    "Recognizer": "signserve.library.recognizer",
    "Result": "signserve.recognition.result",
    "Stream": "signserve.library.stream",
    "StreamResult": "signserve.recognition.result",
    "evaluate": "signserve.library.training",
    "train": "signserve.library.training",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'signserve' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__
