"""The settings. This is their only description: the command line's options and the manual's table come from it."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_cache_path
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from signserve.errors import SetupError, describe_fields

DEFAULT_PORT = 8080

CommaSeparated = Annotated[tuple[str, ...], NoDecode]


class _Group(BaseModel):
    """Settings that share a heading in the help and the manual. A subclass's `title` is that heading."""

    model_config = ConfigDict(defer_build=True)


class _Server(_Group, title="Server"):
    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: int = Field(DEFAULT_PORT, ge=0, le=65535, description="The port to listen on.")
    workers: PositiveInt | None = Field(
        None, description="How many processes to run. By default one for every two cores, or about one a core on a GPU."
    )
    root_path: str = Field("", description="The path prefix under which a proxy serves the API.")
    keep_alive: PositiveInt = Field(
        75, description="Seconds to keep an idle connection. Keep it above the load balancer's idle timeout."
    )
    drain_timeout: NonNegativeFloat = Field(25, description="Seconds to finish accepted requests after SIGTERM.")
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="The lowest level to log. At `info`, each request gets a line."
    )


class _Models(_Group, title="Models"):
    model_store: Path | None = Field(
        None, description="The folder of your own models, which add to the bundled ones. By default `./model_store`."
    )
    models: CommaSeparated = Field((), description="The names of the models to serve. By default all are served.")
    default_image_model: str | None = Field(
        None,
        description="The model for images that name none. By default `asl-alphabet`, or else the first image model.",
    )
    default_clip_model: str | None = Field(
        None,
        description="The model for clips that name none. By default `isl-emergency`, or else the first clip model, "
        "or else the default image model.",
    )
    max_spare_versions: PositiveInt = Field(
        4, description="Versions to keep loaded besides defaults and canaries. The least recently used goes first."
    )


class _Runtime(_Group, title="Runtime"):
    device: str = Field(
        "auto",
        pattern=r"^(auto|cpu|cuda(:[0-9]+)?)$",
        description="`cpu`, `cuda`, `cuda:N`, or `auto` for a GPU if there is one. Naming a missing GPU is an error.",
    )
    shortcuts: bool = Field(
        True, description="Run fewer and cheaper networks on easy pictures. Without them, landmarks are MediaPipe's."
    )
    cache_dir: Path = Field(
        default_factory=lambda: user_cache_path("signserve"),
        description="The folder for downloaded and converted networks. By default `~/.cache/signserve` on Linux.",
    )


class _Access(_Group, title="Access"):
    api_keys_file: Path | None = Field(
        None, description="A file with one API key on each line. `SIGNSERVE_API_KEYS` also gives keys."
    )
    cors_origins: CommaSeparated = Field((), description="The origins whose pages may call, or `*` for any.")


class _RequestLimits(_Group, title="Limits on one request"):
    max_body_bytes: PositiveInt = Field(100_000_000, description="Bytes in a body, also after decompression.")
    upload_timeout: PositiveFloat = Field(60, description="Seconds to send a whole body.")
    max_pixels: PositiveInt = Field(80_000_000, description="Pixels in an image.")
    max_batch_items: PositiveInt = Field(64, description="Items in a batch.")
    max_clip_seconds: PositiveFloat = Field(60, description="Seconds in a clip, by its own timestamps.")
    max_clip_frames: PositiveInt = Field(15_000, description="Frames in a clip.")
    max_clip_pixels: PositiveInt = Field(4096 * 2160, description="Pixels in a video's frame. The default is 4K.")
    stream_idle_timeout: PositiveFloat = Field(60, description="Seconds that a stream may send or read nothing.")


class _WorkerLimits(_Group, title="Limits on one worker"):
    max_queue: PositiveInt = Field(256, description="Jobs that may be ahead of a new one in its queue.")
    max_queue_seconds: PositiveFloat = Field(0.6, description="The expected wait above which an image is refused.")
    max_clip_queue_seconds: PositiveFloat = Field(
        20, description="The expected wait above which a clip or a large image is refused."
    )
    max_held_bytes: PositiveInt = Field(300_000_000, description="Bytes of uploads and streamed frames in memory.")
    max_streams: PositiveInt = Field(64, description="Open streams.")


class Settings(_Server, _Models, _Runtime, _Access, _RequestLimits, _WorkerLimits, BaseSettings):
    """Every setting, from the arguments first, then from `SIGNSERVE_*` variables, then from the defaults."""

    model_config = SettingsConfigDict(env_prefix="SIGNSERVE_", env_ignore_empty=True, frozen=True)

    # Comma-separated. It is in no group, and so is no option, because any user of a machine can read a command line.
    api_keys: SecretStr | None = None

    @classmethod
    def from_options(cls, **options: Any) -> Self:
        """Return the settings for these options, of which any that is None falls back to the environment."""
        try:
            return cls(**{name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            raise SetupError(f"Invalid setting: {describe_fields(error.errors())}") from None

    @classmethod
    def groups(cls) -> dict[str, list[str]]:
        """Return the names of the settings under each heading."""
        return {str(group.model_config["title"]): list(group.model_fields) for group in _Group.__subclasses__()}

    @classmethod
    def shown_default(cls, name: str) -> str:
        """Return a setting's default as the help shows it, or "" if its description says what happens without it."""
        default = cls.model_fields[name].default
        if isinstance(default, bool):
            return "on" if default else "off"
        return str(default) if isinstance(default, str | int | float) else ""

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, value: object) -> object:
        # Kubernetes sets SIGNSERVE_PORT=tcp://… in every pod beside a Service named signserve.
        return DEFAULT_PORT if isinstance(value, str) and value.startswith("tcp://") else value

    @field_validator("models", "cors_origins", mode="before")
    @classmethod
    def _split_list(cls, value: object) -> object:
        if isinstance(value, str):
            return [name.strip() for name in value.split(",") if name.strip()]
        return value

    @field_validator("cors_origins")
    @classmethod
    def _as_browsers_send_them(cls, origins: tuple[str, ...]) -> tuple[str, ...]:
        origins = tuple(
            re.sub(r"^(https://.*):443$|^(http://.*):80$", r"\1\2", each.lower().rstrip("/")) for each in origins
        )
        if not all(re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[^/*]+", origin) for origin in origins):
            raise ValueError("an origin is a scheme and a host, such as https://app.example.com, or *")
        return origins
