"""Checks API keys, and the origins of pages that open a stream."""

import hashlib
import hmac
import logging
import re
from collections.abc import Iterable
from contextlib import suppress

import pybase64
from starlette.requests import HTTPConnection

from signserve.errors import ForbiddenOriginError, SetupError, UnauthorisedError
from signserve.settings import Settings

log = logging.getLogger(__name__)

_KEY_SUBPROTOCOL = "bearer."
# A key may itself hold a #.
_COMMENT = re.compile(r"(^|\s)#.*")


class ApiKeys:
    """The keys from the environment and the key file. With none configured, everyone is let in."""

    def __init__(self, settings: Settings) -> None:
        self._file = settings.api_keys_file
        given = settings.api_keys.get_secret_value().split(",") if settings.api_keys else []
        self.required = bool(self._file or given)
        self._from_environment = _digests_of(key.encode() for key in given)
        if given and not self._from_environment:
            raise SetupError("SIGNSERVE_API_KEYS holds no key.")
        self._from_file = self._last_read = self._read_file()
        if self._file and not self._from_file:
            raise SetupError(f"The key file {self._file} is empty. Put one key on each line.")
        self._last_error = ""

    def refresh(self) -> None:
        """Read the key file again. One that cannot be read leaves the keys as they were.

        A change counts once two calls have found the same keys, so that a file being rewritten revokes nothing.
        """
        try:
            listed, self._last_error = self._read_file(), ""
        except SetupError as error:
            if self._last_error != str(error):
                log.error("%s The keys from before still hold.", error)
            self._last_error = str(error)
            return
        if listed == self._last_read and listed != self._from_file:
            self._from_file = listed
            if not listed:
                log.warning("The key file %s is empty. Every key that it held is revoked.", self._file)
        self._last_read = listed

    def check(self, connection: HTTPConnection) -> None:
        """Raise unless the request carries a known key, or none is required. The key's digest becomes its `auth`."""
        if not self.required:
            return
        # Digests are of one length, and every one is compared, so the time tells nothing of any key.
        offered, known = _digests_of(_offered_keys(connection)), self._from_environment + self._from_file
        if not (matches := [each for each in offered for key in known if hmac.compare_digest(each, key)]):
            raise UnauthorisedError("A valid API key is needed, as `Authorization: Bearer KEY` or `X-API-Key: KEY`.")
        connection.scope["auth"] = matches[0]

    def _read_file(self) -> list[bytes]:
        try:
            lines = self._file.read_text("utf-8-sig").splitlines() if self._file else []
        except OSError as error:
            raise SetupError(f"Cannot read the key file {self._file} ({error.strerror}).") from None
        except UnicodeError:
            raise SetupError(f"The key file {self._file} is not in UTF-8.") from None
        return _digests_of(_COMMENT.sub("", line).encode() for line in lines)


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
