"""The options that commands share, most of which are generated from the settings."""

import inspect
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, get_args, get_origin

from typer import Argument, Context, Option, Typer
from typer.core import TyperCommand
from typer.main import get_command

Data = Annotated[
    list[Path], Argument(metavar="DATA", description="Folders of <label>/<file> or <group>/<label>/<file>.")
]
AsJson = Annotated[bool, Option("--json", description="Print JSON.")]
Replace = Annotated[
    bool, Option("--replace", description="Store it even if it lacks labels of the version being served.")
]

_GIVEN = "signserve.settings"
_METAVARS = {int: "N", float: "NUMBER", Path: "PATH", tuple: "A,B", str: "TEXT"}


class SettingsCommand(TyperCommand):
    """A command with an option for each setting, which its help lists in groups. `given_settings` reads them.

    The options are built only for the command that runs, so that `signserve --help` does not wait for Pydantic.
    """

    # None stands for every setting.
    settings: ClassVar[tuple[str, ...] | None] = None

    def get_params(self, ctx: Any) -> list[Any]:
        """Return the command's own parameters, then the settings' options."""
        return [*super().get_params(ctx), *self._setting_options]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Write the help for the parameters, under their headings."""
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                heading = parameter.rich_help_panel or f"{parameter.param_type_name.title()}s"
                # Typer would show an argument with its Python type.
                name = parameter.metavar if parameter.param_type_name == "argument" else record[0]
                sections.setdefault(heading, []).append((name, record[1]))
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)

    @cached_property
    def _setting_options(self) -> list[Any]:
        from signserve.settings import Settings

        parameters = [
            _parameter(name, heading if self.settings is None else "Settings")
            for heading, names in Settings.groups().items()
            for name in names
            if self.settings is None or name in self.settings
        ]

        # Typer makes options only from a function's signature.
        def holder() -> None: ...

        holder.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        app = Typer(add_completion=False)
        app.command()(holder)
        return get_command(app).params


def with_settings(*names: str) -> type[SettingsCommand]:
    """Return a command class that has options for only these settings."""
    return type("SettingsCommand", (SettingsCommand,), {"settings": names})


def given_settings(context: Context) -> dict[str, Any]:
    """Return the running command's settings as they were typed, with None for those that were left out."""
    return dict(context.meta[_GIVEN])


def _parameter(name: str, heading: str) -> inspect.Parameter:
    from signserve.settings import Settings

    def remember(context: Context, value: Any) -> None:
        context.meta.setdefault(_GIVEN, {})[name] = value

    field, flag = Settings.model_fields[name], name.replace("_", "-")
    is_switch = field.annotation is bool
    default = Settings.shown_default(name)
    option = Option(
        None,
        f"--{flag}/--no-{flag}" if is_switch else f"--{flag}",
        metavar=None if is_switch else _metavar(field.annotation),
        description=str(field.description).replace("`", "") + (f" Default: {default}." if default else ""),
        rich_help_panel=heading,
        callback=remember,
        expose_value=False,
    )
    # Values stay text, since `Settings` parses and checks them.
    annotation = bool | None if is_switch else str | None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=annotation)


def _metavar(annotation: Any) -> str:
    if get_origin(annotation) is Literal:
        return "|".join(get_args(annotation))
    return _METAVARS.get(get_origin(annotation) or annotation) or _metavar(get_args(annotation)[0])
