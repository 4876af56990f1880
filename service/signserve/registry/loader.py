"""Loads versions, and remembers those that failed. A version stays loaded for as long as anything holds it."""

import gc
import logging
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from contextlib import suppress
from weakref import WeakValueDictionary

from signserve.errors import CheckpointError
from signserve.recognition.model import Model, member_spec
from signserve.recognition.result import ModelId
from signserve.runtime import ModuleSpec, Runtime
from signserve.settings import Settings
from signserve.store.checkpoint import StoredVersion
from signserve.store.snapshot import FileSignature, signature_of

log = logging.getLogger(__name__)


class Loader:
    """Loads each version once. Any thread may call it, and only `load`, `prepare` and `invalidate` read the disk."""

    def __init__(self, runtime: Runtime, settings: Settings, on_failure: Callable[[], None]) -> None:
        self._runtime = runtime
        self._max_spares = settings.max_spare_versions
        self._shortcuts = settings.shortcuts
        self._on_failure = on_failure
        self._loading = threading.Lock()
        self._listing = threading.Lock()
        self._alive: WeakValueDictionary[StoredVersion, Model] = WeakValueDictionary()
        # Those that only requests by number want, least recently used first.
        self._spares: OrderedDict[StoredVersion, Model] = OrderedDict()
        self._failures: dict[StoredVersion, tuple[FileSignature, str]] = {}

    def alive(self) -> list[Model]:
        """Return every version that is in memory."""
        with self._listing:
            return list(self._alive.values())

    def loaded(self, version: StoredVersion) -> Model | None:
        """Return a version if it is in memory."""
        return self._alive.get(version)

    def failure(self, version: StoredVersion) -> str | None:
        """Return why a version could not be loaded, if it could not."""
        return self._failures.get(version, ((), None))[1]

    def prepare(self, versions: Iterable[StoredVersion]) -> None:
        """Convert these versions together, which is quicker than one at a time. `load` reports any fault."""
        specs = []
        for version in versions:
            with suppress(CheckpointError):
                specs += _specs_of(version)
        with suppress(CheckpointError):
            self._runtime.prepare(specs)

    def load(self, version: StoredVersion) -> Model:
        """Return a version, loading it if need be. One that failed fails again at once, until its files change."""
        while True:
            # Taken first, so that files which change while they are read are tried again.
            signature = signature_of(version)
            # Outside the lock, since a conversion may take minutes, and a rollback must not wait for it.
            fault = self._convert(version)
            with self._loading:
                if signature == signature_of(version):
                    return self._build(version, signature, fault)

    def mark_used(self, version: StoredVersion, model: Model) -> None:
        """Keep a version among the most recently used, which stay loaded although no route holds them."""
        with self._listing:
            self._spares[version] = model
            self._spares.move_to_end(version)
            while len(self._spares) > self._max_spares:
                self._spares.popitem(last=False)

    def invalidate(self, name: str, versions: list[StoredVersion]) -> None:
        """Forget the failures and the loaded versions of a model whose files have since changed."""
        with self._loading:
            for version, (signature, _) in list(self._failures.items()):
                if version.name == name and (version not in versions or signature != signature_of(version)):
                    del self._failures[version]
            with self._listing:
                loaded = [(version, model) for version, model in self._alive.items() if version.name == name]
            for version, model in loaded:
                replaced = _was_replaced(version, model)
                with self._listing:
                    if replaced:
                        del self._alive[version]
                    if replaced or version not in versions:
                        self._spares.pop(version, None)

    def free_all_but(self, routed: list[Model | None]) -> None:
        """Collect garbage if a version is in memory that is neither routed nor recently used.

        A closed stream's exceptions, or a GPU runner's closures, keep a model in a reference cycle until then.
        """
        with self._listing:
            lingering = any(model not in (*routed, *self._spares.values()) for model in self._alive.values())
        if lingering:
            gc.collect()

    def report(self, reason: str) -> None:
        """Log and count a failure."""
        log.error("%s", reason)
        self._on_failure()

    def _convert(self, version: StoredVersion) -> Exception | None:
        """Convert a version that is still to be loaded, and return why that failed, if it did."""
        try:
            if not (self.loaded(version) or self.failure(version)):
                self._runtime.prepare(_specs_of(version))
        except Exception as error:
            return error
        return None

    def _build(self, version: StoredVersion, signature: FileSignature, fault: Exception | None) -> Model:
        if model := self.loaded(version):
            return model
        if failure := self.failure(version):
            raise CheckpointError(failure)
        try:
            if fault:
                raise fault
            identity = ModelId(name=version.name, version=version.number)
            model = Model(identity, version.read(), self._runtime, self._shortcuts)
        except CheckpointError as error:
            raise CheckpointError(self._fail(version, signature, str(error))) from None
        except Exception:
            self._fail(version, signature, "The server's log says why.")
            raise
        with self._listing:
            self._alive[version] = model
        log.info("Loaded %s on %s", version, self._runtime.device)
        return model

    def _fail(self, version: StoredVersion, signature: FileSignature, cause: str) -> str:
        reason = f"{version} cannot be served. {cause}"
        self._failures[version] = signature, reason
        self.report(reason)
        return reason


def _specs_of(version: StoredVersion) -> list[ModuleSpec]:
    checkpoint = version.read()
    return [member_spec(checkpoint, member) for member in checkpoint.manifest.members]


def _was_replaced(version: StoredVersion, model: Model) -> bool:
    # The manifest holds the weights' hash. Files that are merely damaged now take nothing from what was loaded.
    with suppress(CheckpointError):
        return version.read_manifest() != model.manifest
    return False
