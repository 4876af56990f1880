"""The registry, which resolves a model's name to a loaded version and follows changes to the store."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from signserve.errors import CheckpointError, ModelNotFoundError, SetupError, SignserveError
from signserve.recognition.model import Model
from signserve.registry.defaults import choose_defaults
from signserve.registry.loader import Loader
from signserve.registry.model_info import ModelInfo, describe
from signserve.registry.routing import Route, find_route
from signserve.runtime import Runtime
from signserve.settings import Settings
from signserve.store.checkpoint import StoredVersion
from signserve.store.repository import Repository, look_up
from signserve.store.routing import default_candidates, read_routing
from signserve.store.snapshot import ModelSnapshot

log = logging.getLogger(__name__)

_PAUSE_AFTER_ERROR_S = 5
# An update that takes longer than this goes on in the background.
_LONGEST_WAIT_FOR_UPDATE_S = 0.5
_STORE_GONE = "The model store is missing or empty. The versions that were loaded from it go on answering."


class Registry:
    """The models being served. Building one checks the settings against the store, and loads nothing.

    One thread at a time may call `refresh`. Changes replace the dictionaries, so readers need no lock.
    """

    def __init__(self, settings: Settings, runtime: Runtime, on_failure: Callable[[], None] = lambda: None) -> None:
        self._settings = settings
        self._device = runtime.device
        self._repository = Repository.for_reading(settings.model_store)
        self._loader = Loader(runtime, settings, on_failure)
        self._stored = self._repository.models()
        if settings.models:
            self._stored = _only(self._stored, settings.models)
        if not self._stored:
            raise SetupError("There is no model to serve. Name a store with --model-store.")
        self.defaults = choose_defaults(self._stored, settings)
        self._routes: dict[str, Route] = {}
        self._changing = threading.Lock()
        self._store_is_gone = False
        self._applied = self._last_seen = {name: ModelSnapshot.of(versions) for name, versions in self._stored.items()}

    def load_defaults(self) -> None:
        """Load the default and the canary of every model, or raise if no model loads at all."""
        likely = []
        for versions in self._stored.values():
            with suppress(CheckpointError):
                likely.append(default_candidates(versions, read_routing(versions))[0])
        self._loader.prepare(likely)
        routes = [self._route(name) for name in self._stored]
        if not any(route.default for route in routes):
            raise SetupError(f"No model could be loaded. {' '.join(str(route.error) for route in routes)}")

    def alive(self) -> list[Model]:
        """Return every version that is in memory."""
        return self._loader.alive()

    def loaded(self, reference: str, with_canary: bool = False) -> Model | None:
        """Return the model for `name` or `name:version` if it is in memory, and None if it must be loaded."""
        name, version = look_up(self._stored, reference)
        route = self._routes.get(name)
        if not version:
            return route.pick(with_canary) if route else None
        if route and (model := route.serving(version.number)):
            return model
        if model := self._loader.loaded(version):
            self._loader.mark_used(version, model)
        elif failure := self._loader.failure(version):
            raise CheckpointError(failure)
        return model

    def load(self, reference: str, with_canary: bool = False) -> Model:
        """Return the model for `name` or `name:version`, loading it if need be."""
        if model := self.loaded(reference, with_canary):
            return model
        name, version = look_up(self._stored, reference)
        if not version:
            return self._route(name).pick(with_canary)
        model = self._loader.load(version)
        self._loader.mark_used(version, model)
        return model

    def describe_all(self) -> list[ModelInfo]:
        """Describe every model."""
        return [self._describe(versions, None) for versions in self._stored.values()]

    def describe(self, reference: str) -> ModelInfo:
        """Describe the model `name` or `name:version`."""
        stored = self._stored
        name, version = look_up(stored, reference)
        return self._describe(stored[name], version)

    def refresh(self) -> None:
        """Load and unload versions to match the store.

        A change is acted on once two calls have found the same files, so that a copy in progress is left alone. Each
        model's change is loaded on a thread of its own. A later change, such as a rollback, overrules one that is still
        loading.
        """
        models = self._repository.models()
        was_gone = self._store_is_gone
        self._store_is_gone = any(map(_has_own, self._stored.values())) and not any(map(_has_own, models.values()))
        if self._store_is_gone:
            # A mount that has gone away is no order to stop serving, or to serve bundled models under the same names.
            if not was_gone:
                self._loader.report(_STORE_GONE)
            return
        wanted = self._settings.models
        seen = {name: ModelSnapshot.of(each) for name, each in models.items() if name in (wanted or [name])}
        settled = [name for name in sorted(seen | self._applied) if seen.get(name) == self._last_seen.get(name)]
        self._last_seen = seen
        for name in settled:
            if name in seen and seen[name] != self._applied.get(name):
                self._start_update(name, seen[name])
            elif name not in seen and not wanted:
                self._remove(name)
        self._loader.free_all_but([model for route in self._routes.values() for model in (route.default, route.canary)])

    def _describe(self, versions: list[StoredVersion], version: StoredVersion | None) -> ModelInfo:
        route = self._routes.get(versions[0].name, Route())
        if self._store_is_gone and _has_own(versions):
            route = route._replace(error=_STORE_GONE)
        return describe(versions, version, route, self._loader, self._device)

    def _route(self, name: str) -> Route:
        if name not in self._routes:
            self._routes = self._routes | {name: find_route(self._stored[name], Route(), self._loader)}
        return self._routes[name]

    def _start_update(self, name: str, snapshot: ModelSnapshot) -> None:
        with self._changing:
            self._applied = self._applied | {name: snapshot}
        # A daemon, so that the process need not wait for a conversion to exit.
        update = threading.Thread(target=self._update, args=(name, snapshot), name="signserve-update", daemon=True)
        update.start()
        update.join(_LONGEST_WAIT_FOR_UPDATE_S)

    def _update(self, name: str, snapshot: ModelSnapshot) -> None:
        while self._applied.get(name) is snapshot:
            try:
                self._loader.invalidate(name, snapshot.versions)
                route = find_route(snapshot.versions, self._routes.get(name, Route()), self._loader)
                with self._changing:
                    if self._applied.get(name) is snapshot:
                        self._set_route(name, snapshot.versions, route)
                return
            except Exception:
                log.exception("%s could not be updated", name)
                time.sleep(_PAUSE_AFTER_ERROR_S)

    def _set_route(self, name: str, versions: list[StoredVersion], route: Route) -> None:
        # One that still answers, for want of a sound successor, stays listed though its files are gone.
        numbers = {version.number for version in versions}
        kept = [
            each for each in self._stored.get(name, []) if each.number not in numbers and route.serving(each.number)
        ]
        listed = sorted(versions + kept, key=lambda version: version.number)
        self._publish(self._stored | {name: listed}, self._routes | {name: route})
        if route.default:
            canary = f", and {route.share:.0%} by version {route.canary.identity.version}" if route.canary else ""
            log.info("%s is answered by version %d%s", name, route.default.identity.version, canary)

    def _remove(self, name: str) -> None:
        self._loader.invalidate(name, [])
        with self._changing:
            self._applied = {each: snapshot for each, snapshot in self._applied.items() if each != name}
            self._publish(
                {each: versions for each, versions in self._stored.items() if each != name},
                {each: route for each, route in self._routes.items() if each != name},
            )
        log.info("%s has left the store", name)

    def _publish(self, stored: dict[str, list[StoredVersion]], routes: dict[str, Route]) -> None:
        # Together, or a version could answer before it is listed.
        self._stored, self._routes = dict(sorted(stored.items())), routes
        # If a default that was named has gone, its requests get the 404 that says so.
        with suppress(SignserveError, StopIteration):
            self.defaults = choose_defaults(self._stored, self._settings)


def _has_own(versions: list[StoredVersion]) -> bool:
    return any(not version.bundled for version in versions)


def _only(stored: dict[str, list[StoredVersion]], references: tuple[str, ...]) -> dict[str, list[StoredVersion]]:
    chosen = {}
    for reference in references:
        name, version = look_up(stored, reference)
        if version:
            raise ModelNotFoundError(f"--models takes names. Pin {reference} with `signserve models promote` instead.")
        chosen[name] = stored[name]
    return chosen
