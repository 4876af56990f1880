"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import logging
import sys

import typer

from signserve.cli import evaluate, models, predict, serve, train
from signserve.errors import SignserveError

_TRAIN_EXTRA = ("jinja2", "pygad", "tqdm")

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(serve.serve)
app.command()(predict.predict)
app.command()(train.train)
app.command()(evaluate.evaluate)
app.command()(train.recipes)
app.command()(serve.fetch)
app.add_typer(models.app, name="models")


@app.callback()
def overview() -> None:
    """Recognise sign-language signs."""


def main() -> None:
    # Python's last collection would spend a fifth of a second on memory that is about to go anyway.
    atexit.register(gc.freeze)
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
