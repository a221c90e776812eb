"""Validated settings. The command line beats the environment, which beats the TOML file."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import platformdirs
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from loregate.errors import StartupError
from loregate.logs import log

ProtocolName = Literal["chat", "responses", "messages"]
PolicyName = Literal["store_and_recall", "store_only", "recall_only", "none"]

GATEWAY_KEY_PREFIX = "lg-"
DEFAULT_EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"


def _http_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(f'expected an http(s) URL, got "{url}"')
    return url.rstrip("/")


HttpUrl = Annotated[str, AfterValidator(_http_url)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]+$")]
Positive = Annotated[int, Field(gt=0)]
Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class ProviderConfig(Section):
    kind: str = "compatible"
    base_url: HttpUrl | None = None
    protocols: Annotated[list[ProtocolName], Field(min_length=1)] | None = None
    api_key_env: str | None = None
    timeout_s: Annotated[float, Field(gt=0)] = 600
    stores_responses: bool = True
    default_max_tokens: Positive = 16_384
    api_version: str | None = None
    service: str | None = None
    options: dict[str, Any] = {}


class ModelConfig(Section):
    targets: Annotated[list[str], Field(min_length=1)]
    input_price: Price | None = None
    output_price: Price | None = None
    retries: Annotated[int, Field(ge=0, le=10)] = 1
    cooldown_s: Annotated[float, Field(ge=0, le=3600)] = 30

    @model_validator(mode="after")
    def _prices_come_together(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both input_price and output_price, or neither")
        return self


class MemoryConfig(Section):
    enabled: bool = True
    default_policy: PolicyName = "store_and_recall"
    recall_timeout_ms: Positive = 500
    remember_timeout_ms: Positive = 10_000
    remote_url: HttpUrl | None = None
    remote_token: SecretStr | None = None
    recall_tokens: Positive = 600
    extraction_model: str | None = None
    extraction_delay_ms: Annotated[int, Field(ge=0)] = 5000
    extraction_retry_ms: Positive = 2000
    embedding_model: str = DEFAULT_EMBEDDING_MODEL
    relevance_floor: Annotated[float, Field(ge=0, le=1)] = 0.30
    index_cache_mb: Positive = 512
    subject_headers: list[str] = ["X-OpenWebUI-User-Id"]
    ledger_days: Positive = 7
    ledger_entries: Positive = 20_000

    @model_validator(mode="after")
    def _a_hub_needs_its_token(self) -> Self:
        if bool(self.remote_url) != bool(self.remote_token):
            raise ValueError("give both remote_url and remote_token, or neither")
        return self

    @field_validator("recall_timeout_ms", "remember_timeout_ms", mode="wrap")
    @classmethod
    def _default_for_a_bad_timeout(
        cls, value: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        try:
            return validate(value)
        except ValidationError:
            default = cls.model_fields[str(info.field_name)].default
            log.warning(f"memory.{info.field_name}: expected a positive whole number; using {default}", got=value)
            return default


class WebSearchConfig(Section):
    url: HttpUrl | None = None


class CodeExecutionConfig(Section):
    """The section's presence turns the tool on."""

    enabled: bool = True
    url: HttpUrl | None = None
    time_limit_s: Annotated[float, Field(gt=0, le=3600)] = 10
    memory_mb: Annotated[int, Field(gt=0, le=2**20)] = 64


class McpServerConfig(Section):
    url: str
    api_key_env: str | None = None

    @field_validator("url")
    @classmethod
    def _with_its_trailing_slash(cls, url: str) -> str:
        _http_url(url)
        return url


class ToolsConfig(Section):
    timeout_s: Annotated[float, Field(gt=0)] = 30
    result_tokens: Annotated[int, Field(ge=100)] = 4000
    web_search: WebSearchConfig = WebSearchConfig()
    code_execution: CodeExecutionConfig = CodeExecutionConfig(enabled=False)
    mcp_servers: dict[Name, McpServerConfig] = {}
    mcp_url_prefixes: list[HttpUrl] = []


class ResponsesConfig(Section):
    hours: Annotated[float, Field(gt=0, le=1e6)] = 24
    per_key: Positive = 256
    owner_mb: Annotated[float, Field(gt=0, le=1e6)] = 32


class ShortTermConfig(Section):
    enabled: bool = True
    condenser_model: str | None = None
    tokens: Positive = 24_000
    turns: Positive = 32


class Config(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LOREGATE_", env_nested_delimiter="__", extra="forbid", frozen=True)

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] = 4000
    workers: Positive = 1
    data_dir: Annotated[Path, AfterValidator(Path.expanduser)] = platformdirs.user_data_path("loregate")
    database_url: SecretStr | None = None
    redis_url: SecretStr | None = None
    admin_key: SecretStr | None = None
    upstream: HttpUrl | None = None
    max_body_mb: Annotated[float, Field(gt=0)] = 32
    shutdown_timeout_s: Positive = 30
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["text", "json"] = "text"
    metrics_token: Annotated[SecretStr, Field(min_length=16)] | None = None
    traces_url: HttpUrl | None = None
    log_prompts: bool = False
    prompt_log_days: Positive = 30
    usage_days: Positive = 400
    hooks: list[str] = []
    providers: dict[Name, ProviderConfig] = {}
    models: dict[str, ModelConfig] = {}
    memory: MemoryConfig = MemoryConfig()
    tools: ToolsConfig = ToolsConfig()
    history: Literal["database", "none"] = "database"
    responses: ResponsesConfig = ResponsesConfig()
    short_term_memory: ShortTermConfig = ShortTermConfig()

    @model_validator(mode="after")
    def _can_work_together(self) -> Self:
        if self.history == "none" and "short_term_memory" in self.model_fields_set and self.short_term_memory.enabled:
            raise ValueError(
                'short_term_memory condenses stored conversations, so it cannot work with history = "none"'
            )
        if self.database_in_memory and self.workers > 1:
            raise ValueError("database_url is in memory, which one process alone can see, so workers must be 1")
        return self

    @property
    def database_in_memory(self) -> bool:
        url = self.database_url.get_secret_value() if self.database_url else ""
        return url.partition("?")[0] in ("sqlite://", "sqlite:///", "sqlite:///:memory:")

    @classmethod
    def settings_customise_sources(cls, settings_cls: Any, init_settings: Any, *_: Any, **__: Any) -> tuple[Any, ...]:
        """`load` orders the sources itself, because the file's name is known only then."""
        return (init_settings,)

    @property
    def max_body_bytes(self) -> int:
        return int(self.max_body_mb * 1024 * 1024)


def load(path: Path | None, options: dict[str, Any]) -> Config:
    """`options` are the command line's; one that is None was not given."""
    from_file = _read(path) if path else {}
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return Config(**_merge(from_file, EnvSettingsSource(Config, env_ignore_empty=True)()) | given)
    except SettingsError as error:
        raise StartupError(f"{error}: a list or table in the environment is written as JSON") from error
    except ValidationError as error:
        raise StartupError("\n".join(describe(problem) for problem in error.errors())) from None


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.expanduser().read_text("utf-8-sig"))
    except OSError as error:
        raise StartupError(f"{path}: cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise StartupError(f"{path}: line {line} is not UTF-8, which TOML must be. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise StartupError(
            f"{path}: is not valid TOML: {error}. "
            "Look for curly quotes, a no-break space, or a backslash between double quotes."
        ) from error


def describe(problem: Any) -> str:
    """One of pydantic's validation errors as `where: what`."""
    message = "unknown field" if problem["type"] == "extra_forbidden" else problem["msg"]
    return f"{'.'.join(map(str, problem['loc']))}: {message.removeprefix('Value error, ')}".removeprefix(": ")


def _merge(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    nested = {k: _merge(base[k], v) for k, v in over.items() if isinstance(v, dict) and isinstance(base.get(k), dict)}
    return base | over | nested
