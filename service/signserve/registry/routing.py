"""Works out which loaded versions answer for a model's name."""

import random
from typing import NamedTuple

from signserve.errors import CheckpointError
from signserve.recognition.model import Model
from signserve.registry.loader import Loader
from signserve.store.checkpoint import StoredVersion
from signserve.store.routing import Routing, default_candidates, read_routing, routed_version


class Route(NamedTuple):
    """The loaded versions that answer for one name: a default, and perhaps a canary with its share."""

    default: Model | None = None
    canary: Model | None = None
    share: float = 0
    # Why it is not what the store asks for.
    error: str | None = None

    def pick(self, with_canary: bool) -> Model:
        """Return the version for one request."""
        if not self.default:
            raise CheckpointError(self.error)
        return self.canary if with_canary and self.canary and random.random() < self.share else self.default

    def serving(self, number: int) -> Model | None:
        """Return the default or the canary, if either has this version number."""
        return next((each for each in (self.default, self.canary) if each and each.identity.version == number), None)


def find_route(versions: list[StoredVersion], before: Route, loader: Loader) -> Route:
    """Load the versions that the store routes to. Whatever it holds, a model that was answering goes on doing so."""
    try:
        routing = read_routing(versions)
        candidates = default_candidates(versions, routing)
    except CheckpointError as error:
        reason = f"{versions[0].name} cannot be routed. {error}"
        loader.report(reason)
        return before._replace(error=reason)
    # A rollback to a damaged version must not land on some still older one.
    route = _first_that_loads(candidates[:1] if before.default and routing.default is not None else candidates, loader)
    return _with_canary(route._replace(default=route.default or before.default), versions, routing, loader)


def _first_that_loads(candidates: list[StoredVersion], loader: Loader) -> Route:
    first_error = None
    for version in candidates:
        try:
            return Route(loader.load(version), error=first_error)
        except CheckpointError as error:
            first_error = first_error or str(error)
    return Route(error=first_error)


def _with_canary(route: Route, versions: list[StoredVersion], routing: Routing, loader: Loader) -> Route:
    if not routing.canary:
        return route
    try:
        version = routed_version(versions, routing.canary.version)
    except CheckpointError as error:
        reason = f"{versions[0].name} has no canary. {error}"
        loader.report(reason)
        return route._replace(error=reason)
    canary = _first_that_loads([version], loader)
    return route._replace(canary=canary.default, share=routing.canary.share, error=route.error or canary.error)
