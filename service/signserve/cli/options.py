"""Options that several commands share. None leaves the choice to the environment and the defaults."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[list[Path], Argument(metavar="DATA...", help="Folders of <label>/<file> or <group>/<label>/<file>.")]
ModelStore = Annotated[Path | None, Option(metavar="DIR", help="Your models. Default: ./model_store.")]
Device = Annotated[str | None, Option(metavar="auto|cpu|cuda[:N]", help="Default: a GPU if there is one.")]
Shortcuts = Annotated[
    bool | None, Option("--shortcuts/--no-shortcuts", help="Run fewer networks on easy pictures. Default: off.")
]
CacheDir = Annotated[
    Path | None,
    Option(metavar="DIR", help="For downloaded and converted networks. Default: the user's cache."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
