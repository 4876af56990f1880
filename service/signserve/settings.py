"""The one settings class: arguments first, then `SIGNSERVE_*` variables, then the defaults."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_cache_path
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from signserve.errors import SetupError, describe_fields

DEFAULT_PORT = 8080


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SIGNSERVE_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(DEFAULT_PORT, ge=0, le=65535)
    root_path: str = ""
    keep_alive: PositiveInt = 75
    # None means as many as suit the cores and the memory.
    workers: PositiveInt | None = None
    drain_timeout: NonNegativeFloat = 25
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    cors_origins: Annotated[tuple[str, ...], NoDecode] = ()
    api_keys_file: Path | None = None
    # Comma-separated. It is no option, because any user of the machine can read a command line.
    api_keys: SecretStr | None = None

    # None means ./model_store, which unlike a named store may be absent.
    model_store: Path | None = None
    models: Annotated[tuple[str, ...], NoDecode] = ()
    default_image_model: str | None = None
    default_clip_model: str | None = None
    max_spare_versions: PositiveInt = 4

    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:[0-9]+)?)$")
    shortcuts: bool = False
    cache_dir: Path = Field(default_factory=lambda: user_cache_path("signserve"))

    max_body_bytes: PositiveInt = 100_000_000
    max_pixels: PositiveInt = 80_000_000
    max_batch_items: PositiveInt = 64
    max_clip_seconds: PositiveFloat = 60
    max_clip_pixels: PositiveInt = 4096 * 2160
    max_clip_frames: PositiveInt = 15_000
    upload_timeout: PositiveFloat = 60

    # These are for each worker.
    max_queue: PositiveInt = 256
    max_queue_seconds: PositiveFloat = 0.6
    max_clip_queue_seconds: PositiveFloat = 20
    max_held_bytes: PositiveInt = 300_000_000
    max_streams: PositiveInt = 64
    stream_idle_timeout: PositiveFloat = 60

    @classmethod
    def from_options(cls, **options: Any) -> Self:
        """Options left as None fall back to the environment."""
        try:
            return cls(**{name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            raise SetupError(f"Invalid setting: {describe_fields(error.errors())}") from None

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
