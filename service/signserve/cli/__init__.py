"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import io
import logging
import sys
from typing import Annotated

import typer

from signserve import __version__
from signserve.cli import evaluate, models, predict, serve, train
from signserve.cli.options import SettingsCommand, with_settings
from signserve.errors import SignserveError

_TRAIN_EXTRA = ("jinja2", "pygad", "tqdm")

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command(cls=SettingsCommand)(serve.serve)
app.command(cls=with_settings("model_store", "device", "shortcuts", "cache_dir"))(predict.predict)
app.command(cls=with_settings("model_store", "device", "cache_dir"))(train.train)
app.command(cls=with_settings("model_store", "device", "shortcuts", "cache_dir"))(evaluate.evaluate)
app.command()(train.recipes)
app.command(cls=with_settings("model_store", "cache_dir"))(serve.fetch)
app.add_typer(models.app, name="models")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"signserve {__version__}")
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[
        bool,
        typer.Option("--version", description="Print the version and exit.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    """Recognise sign-language signs."""


def _skip_last_collection() -> None:
    # It would spend up to a fifth of a second on memory that is about to go anyway. But without it, torch's triton
    # reports each of its types as leaked.
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    """Run the command line, and turn an expected error into one line and the exit status 1."""
    atexit.register(_skip_last_collection)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file's name need not be valid text.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("signserve").setLevel(logging.INFO)
    try:
        app(prog_name="signserve")
    except SignserveError as error:
        # The server's log is written in the background, and the error should come last.
        logging.shutdown()
        sys.exit(f"Error: {error}")
    except ModuleNotFoundError as error:
        if error.name not in _TRAIN_EXTRA:
            raise
        sys.exit(f"Error: This needs {error.name}. Install signserve with its `train` extra: pip install '.[train]'")
