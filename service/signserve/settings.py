"""The one settings class: arguments first, then `SIGNSERVE_*` variables, then the defaults."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_cache_path
from pydantic import Field, PositiveFloat, PositiveInt, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from signserve.errors import SetupError, describe_fields

DEFAULT_PORT = 8080


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SIGNSERVE_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(DEFAULT_PORT, ge=0, le=65535)
    root_path: str = ""
    keep_alive: PositiveInt = 75

    # None means ./model_store, which unlike a named store may be absent.
    model_store: Path | None = None
    models: Annotated[tuple[str, ...], NoDecode] = ()
    default_image_model: str | None = None
    default_clip_model: str | None = None

    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:[0-9]+)?)$")
    detector: Literal["builtin", "mediapipe"] = "builtin"
    cache_dir: Path = Field(default_factory=lambda: user_cache_path("signserve"))

    max_body_bytes: PositiveInt = 100_000_000
    max_pixels: PositiveInt = 80_000_000
    max_batch_items: PositiveInt = 64
    max_clip_seconds: PositiveFloat = 60
    max_clip_pixels: PositiveInt = 4096 * 2160
    max_clip_frames: PositiveInt = 15_000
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

    @field_validator("models", mode="before")
    @classmethod
    def _split_list(cls, value: object) -> object:
        if isinstance(value, str):
            return [name.strip() for name in value.split(",") if name.strip()]
        return value
