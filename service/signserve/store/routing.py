"""Reads and writes `routing.json`, which says which versions answer a request that names only the model."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field, ValidationError

from signserve.cache import write_atomically
from signserve.errors import CheckpointError, SetupError, describe_fields
from signserve.store.checkpoint import StoredVersion
from signserve.store.manifest import Fraction, Record

ROUTING_FILE = "routing.json"

Number = Annotated[int, Field(ge=0)]


class Canary(Record):
    """A version that answers a share of the requests in place of the default."""

    version: Number
    share: Fraction


class Routing(Record):
    """The contents of `routing.json`."""

    # A misspelt `default` would send all the traffic to the highest version.
    model_config = ConfigDict(frozen=True, extra="forbid")

    default: Number | None = None
    canary: Canary | None = None


def preferred_versions(versions: list[StoredVersion]) -> list[StoredVersion]:
    """Return the user's own versions of a model, or its bundled ones if the user has none.

    An upgrade may bring a bundled version with a higher number, which must not take over from the user's.
    """
    return [each for each in versions if not each.bundled] or versions


def routing_file(versions: list[StoredVersion]) -> Path:
    """Return the path of a model's `routing.json`, which is in the user's store if that has the model."""
    return preferred_versions(versions)[0].folder.with_name(ROUTING_FILE)


def read_routing(versions: list[StoredVersion]) -> Routing:
    """Read the routing of the model with these versions. A missing file means the defaults."""
    try:
        return Routing.model_validate_json(routing_file(versions).read_text("utf-8-sig"))
    except FileNotFoundError:
        return Routing()
    except OSError as error:
        raise CheckpointError(f"Cannot read {ROUTING_FILE} ({error.strerror}).") from None
    except ValidationError as error:
        raise CheckpointError(f"{ROUTING_FILE} is damaged ({describe_fields(error.errors())}).") from None
    except UnicodeError:
        raise CheckpointError(f"{ROUTING_FILE} is not in UTF-8.") from None


def routed_version(versions: list[StoredVersion], number: int) -> StoredVersion:
    """Return the version with a number that `routing.json` names, or raise if there is none."""
    for version in versions:
        if version.number == number:
            return version
    raise CheckpointError(f"{ROUTING_FILE} names version {number}, which is not in the store.")


def default_candidates(versions: list[StoredVersion], routing: Routing) -> list[StoredVersion]:
    """Return the version that should answer by default, then the older ones that stand in if it is broken.

    Bundled versions and the user's never stand in for each other, since they may share nothing but the name.
    """
    if routing.default is not None:
        pinned = routed_version(versions, routing.default)
        return [each for each in versions[::-1] if each.bundled == pinned.bundled and each.number <= pinned.number]
    versions = preferred_versions(versions)
    if routing.canary:
        versions = [each for each in versions if each.number != routing.canary.version] or versions
    return versions[::-1]


def served_version(versions: list[StoredVersion]) -> StoredVersion | None:
    """Return the version that answers by default, or None if none is intact. A faulty routing is ignored."""
    candidates = default_candidates(versions, Routing())
    with suppress(CheckpointError):
        candidates = default_candidates(versions, read_routing(versions))
    return next((each for each in candidates if each.is_intact()), None)


def promote(versions: list[StoredVersion], chosen: StoredVersion, share: float | None) -> Routing:
    """Route all the traffic to `chosen`, or only `share` of it beside the present default."""
    chosen.read()
    if share is None:
        routing = Routing(default=chosen.number)
    else:
        before, rest = read_routing(versions), [each for each in versions if each != chosen]
        # With nothing pinned the newest has all the traffic, so it shares with the one before it.
        others = [] if before.default == chosen.number else default_candidates(rest, before)
        if not (present := next((each for each in others if each.is_intact()), None)):
            raise SetupError(f"{chosen} is the default already. Promote another version first, or leave out --share.")
        routing = Routing(default=present.number, canary=Canary(version=chosen.number, share=share))
    path = routing_file(versions)
    try:
        write_atomically(path, f"{routing.model_dump_json(exclude_none=True)}\n".encode())
    except OSError as error:
        raise SetupError(f"Cannot write {path} ({error.strerror}).") from None
    return routing
