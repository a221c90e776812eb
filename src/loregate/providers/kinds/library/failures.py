"""An SDK's exception as the answer that it stands for. any-llm's own reading misses Bedrock's status and most waits."""

from typing import Any

from pydantic import ValidationError

from loregate.providers.answer import Headers, broken, timed_out, unreachable

# By name, since they belong to SDKs that may not be installed.
_NOT_SENT = {"UnsupportedParameterError", "InvalidRequestError", "ParamValidationError", "NotImplementedError"}
_NO_CONNECTION = {"ConnectError", "EndpointConnectionError", "ProxyError", "ProxyConnectionError", "SSLError"}
_REQUEST_MODELS = ("CompletionParams", "GenerateContentConfig")
# Bedrock names an error within a stream, and gives it no status.
_STREAM_ERRORS = {"throttlingException": 429, "validationException": 400, "serviceUnavailableException": 503}


def refusal(provider: str, raised: Exception) -> tuple[int, str, Headers]:
    """Raises ProviderFailed where there was no answer."""
    error: Any = raised
    if type(error).__name__ not in _NOT_SENT or getattr(error, "status_code", None):
        error = getattr(error, "original_exception", None) or error  # wrapped if ANY_LLM_UNIFIED_EXCEPTIONS is set
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore
        about, said = response.get("ResponseMetadata", {}), response.get("Error", {})
        status = about.get("HTTPStatusCode") or _STREAM_ERRORS.get(said.get("Code"))
        return _answer(status, said.get("Message") or str(error), about.get("HTTPHeaders", {}))
    for status in (getattr(error, "status_code", None), getattr(error, "code", None)):
        if isinstance(status, int):
            return _answer(status, getattr(error, "message", None) or str(error), getattr(response, "headers", {}))
    if type(error).__name__ in _NOT_SENT or (isinstance(error, ValidationError) and error.title in _REQUEST_MODELS):
        return 400, summary(error), []
    for name in (type(each).__name__ for each in (error, error.__cause__)):
        if "Timeout" in name:
            raise timed_out(provider) from None
        if name in _NO_CONNECTION or "Credentials" in name or name == "RefreshError":
            raise unreachable(provider, name) from None
    raise broken(provider, error) from None


def summary(error: Exception) -> str:
    if isinstance(error, ValidationError):  # its own text quotes the values, which may be keys
        return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
    return str(error)


def _answer(status: int | None, message: str, headers: Any) -> tuple[int, str, Headers]:
    raw = [(name.encode(), value.encode()) for name, value in headers.items()]
    return status if status and 400 <= status < 600 else 502, str(message), raw
