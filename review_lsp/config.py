"""Typed, layered settings."""

import difflib
import json
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_config_path
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from review_lsp.core.errors import UsageError

ProviderName = Literal["claude", "codex", "api", "checks"]
Depth = Literal["fast", "standard", "deep"]
Lens = Literal["bugs", "security", "quality", "guidelines"]
Check = Literal["secrets", "conflicts", "python"]
Level = Literal["error", "warning", "information", "hint"]

REPOSITORY_FILE = ".review-lsp.toml"
# A repository is not trusted to choose an executable, an endpoint, a provider or a budget.
REPOSITORY_KEYS = ("skip", "lenses", "checks", "base")


def _listed(value: object) -> object:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


Listed = BeforeValidator(_listed)
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    provider: ProviderName | None = None
    model: str | None = None
    utility_model: str | None = None
    base_url: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = None
    api_key_command: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    ca_bundle: str | None = None
    claude_path: str | None = None
    codex_path: str | None = None
    context_tokens: Annotated[int, Field(ge=16_000)] | None = None
    price_input: Dollars | None = None
    price_cached: Dollars | None = None
    price_output: Dollars | None = None

    depth: Depth = "standard"
    lenses: Annotated[tuple[Lens, ...], Listed, Field(min_length=1)] = (
        "bugs",
        "security",
        "quality",
        "guidelines",
    )
    checks: Annotated[tuple[Check, ...], Listed] = ("secrets", "conflicts", "python")
    skip: Annotated[tuple[str, ...], Listed] = ()
    base: str | None = None

    max_cost: Dollars | None = None
    confirm_cost: Dollars = 5.0
    concurrency: Annotated[int, Field(ge=1, le=64)] = 8
    deadline_seconds: Annotated[float, Field(gt=0)] = 1800
    stall_seconds: Annotated[float, Field(gt=0)] = 90

    lowest_priority: Annotated[int, Field(ge=0, le=3)] = 3
    show_uncertain: bool = False
    level_p0: Level = "error"
    level_p1: Level = "error"
    level_p2: Level = "warning"
    level_p3: Level = "information"
    level_pre_existing: Level = "information"


@dataclass(frozen=True)
class Layer:
    source: str
    values: Mapping[str, Any]


@dataclass(frozen=True)
class Configuration:
    """The layers below and above the repository's file, whose version depends on the scope."""

    user: tuple[Layer, ...]
    overrides: tuple[Layer, ...]

    @classmethod
    def load(cls, *overrides: Layer) -> "Configuration":
        user = [_file_layer(path) for path in (_remembered_file(), user_file()) if path.is_file()]
        return cls(tuple(user), tuple(_checked(layer) for layer in (_variables_layer(), *overrides)))

    def layers(self, repository_file: bytes | None = None) -> list[Layer]:
        repository = [_repository_layer(repository_file)] if repository_file else []
        return [*self.user, *repository, *self.overrides]

    def settings(self, repository_file: bytes | None = None) -> Settings:
        return Settings(**{k: v for layer in self.layers(repository_file) for k, v in layer.values.items()})

    def sources(self, repository_file: bytes | None = None) -> dict[str, str]:
        given = {key: layer.source for layer in self.layers(repository_file) for key in layer.values}
        return dict.fromkeys(Settings.model_fields, "default") | given


def user_file() -> Path:
    return user_config_path("review-lsp", appauthor=False) / "config.toml"


def remember_provider(name: str) -> None:
    """Kept apart from the user's own file, which we never rewrite."""
    path = _remembered_file()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'provider = "{name}"\n', encoding="utf-8")


def _remembered_file() -> Path:
    return user_file().with_name("remembered.toml")


def _variables_layer() -> Layer:
    values: dict[str, Any] = {key: os.environ.get(f"REVIEW_LSP_{key.upper()}") for key in Settings.model_fields}
    try:
        values["headers"] = values["headers"] and json.loads(values["headers"])
    except ValueError:
        raise UsageError('REVIEW_LSP_HEADERS must be a JSON object, such as {"X-Team": "a"}.') from None
    return Layer("REVIEW_LSP_* variables", values)


def _file_layer(path: Path) -> Layer:
    try:
        return _toml_layer(str(path), path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def _toml_layer(source: str, data: bytes) -> Layer:
    try:
        return _checked(Layer(source, tomllib.loads(data.decode("utf-8-sig"))))
    except UnicodeDecodeError:
        raise UsageError(f"{source} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{source} is not valid TOML: {error}.") from None


def _repository_layer(data: bytes) -> Layer:
    layer = _toml_layer(REPOSITORY_FILE, data)
    for key in layer.values:
        if key not in REPOSITORY_KEYS:
            raise UsageError(
                f"{REPOSITORY_FILE}: a repository may not set `{key}`, only {', '.join(REPOSITORY_KEYS)}. "
                f"Move it to {user_file()}."
            )
    return layer


def _checked(layer: Layer) -> Layer:
    values = {key: value for key, value in layer.values.items() if value is not None and value != ""}
    known = REPOSITORY_KEYS if layer.source == REPOSITORY_FILE else tuple(Settings.model_fields)
    for key in values:
        if key not in Settings.model_fields:
            near = difflib.get_close_matches(key.lower(), known, n=1)
            guess = f" Did you mean `{near[0]}`?" if near else ""
            raise UsageError(f"{layer.source}: unknown key `{key}`.{guess} The keys are {', '.join(known)}.")
    try:
        Settings(**values)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        given = "" if key in ("headers", "base_url") else f", not {first['input']!r}"  # may hold credentials
        raise UsageError(f"{layer.source}: `{key}`: {first['msg']}{given}.") from None
    return Layer(layer.source, values)
