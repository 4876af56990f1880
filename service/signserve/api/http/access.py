"""Checks API keys, and the origins of pages that open a stream."""

import hashlib
import hmac
import logging
from collections.abc import Iterable
from contextlib import suppress

import pybase64
from starlette.requests import HTTPConnection

from signserve.errors import ForbiddenOriginError, SetupError, UnauthorisedError
from signserve.settings import Settings

log = logging.getLogger(__name__)

_KEY_SUBPROTOCOL = "bearer."


class ApiKeys:
    """The keys from the environment and the key file. With none configured, everyone is let in."""

    def __init__(self, settings: Settings) -> None:
        self._file = settings.api_keys_file
        self._given = settings.api_keys.get_secret_value().split(",") if settings.api_keys else []
        self.required = bool(self._file or self._given)
        self._digests = self._read()
        self._last_error = ""

    def refresh(self) -> None:
        """Read the key file again. One that has become unusable leaves the keys as they were."""
        try:
            self._digests, self._last_error = self._read(), ""
        except SetupError as error:
            if self._last_error != str(error):
                log.error("%s The keys from before still hold.", error)
            self._last_error = str(error)

    def check(self, connection: HTTPConnection) -> None:
        """Raise unless the request carries a known key, or none is required."""
        if not self.required:
            return
        # Digests are of one length, and every one is compared, so the time tells nothing of any key.
        offered = _digests_of(_offered_keys(connection))
        if not sum(hmac.compare_digest(each, known) for each in offered for known in self._digests):
            raise UnauthorisedError("A valid API key is needed, as `Authorization: Bearer KEY` or `X-API-Key: KEY`.")

    def _read(self) -> list[bytes]:
        digests = _digests_of(key.encode() for key in self._given)
        if self._given and not digests:
            raise SetupError("SIGNSERVE_API_KEYS holds no key.")
        if not self._file:
            return digests
        try:
            lines = self._file.read_text("utf-8-sig").splitlines()
        except OSError as error:
            raise SetupError(f"Cannot read the key file {self._file} ({error.strerror}).") from None
        except UnicodeError:
            raise SetupError(f"The key file {self._file} is not in UTF-8.") from None
        if not (listed := _digests_of(line.encode() for line in lines if not line.lstrip().startswith("#"))):
            raise SetupError(f"The key file {self._file} is empty. Put one key on each line.")
        return digests + listed


def check_origin(connection: HTTPConnection, allowed: tuple[str, ...]) -> None:
    """Raise if a page from another origin opens a stream, since browsers apply no CORS to a WebSocket."""
    headers = connection.headers
    origin = headers.get("origin", "").lower()
    # A page cannot set either header.
    hosts = [host.lower() for name in ("host", "x-forwarded-host") for host in headers.getlist(name)]
    if origin and "*" not in allowed and origin not in allowed and origin.partition("://")[2] not in hosts:
        raise ForbiddenOriginError("This page's origin may not open streams. Name it in --cors-origins.")


def _offered_keys(connection: HTTPConnection) -> list[bytes]:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    texts = [token if scheme.lower() == "bearer" else "", connection.headers.get("x-api-key", "")]
    keys = [text.encode("latin-1") for text in texts]
    subprotocols = [each for each in connection.scope.get("subprotocols", []) if each.startswith(_KEY_SUBPROTOCOL)]
    if subprotocols:
        with suppress(ValueError):
            encoded = subprotocols[0].removeprefix(_KEY_SUBPROTOCOL)
            keys.append(pybase64.urlsafe_b64decode(encoded + "=" * (-len(encoded) % 4)))
    return keys


def _digests_of(keys: Iterable[bytes]) -> list[bytes]:
    return [hashlib.sha256(key.strip()).digest() for key in keys if key.strip()]
