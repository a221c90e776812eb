"""Errors that know their HTTP status and code. Each route puts them in its own envelope."""

import math


class LoregateError(Exception):
    status = 500
    code = "internal_error"

    def __init__(self, message: str, *, code: str | None = None, param: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code
        self.param = param
        self.headers: dict[str, str] = {}


class StartupError(LoregateError):
    """The gateway cannot start as it is configured. The message names the setting."""


class BadRequest(LoregateError):
    status, code = 400, "invalid_request"


class Unauthenticated(LoregateError):
    status, code = 401, "invalid_api_key"


class Forbidden(LoregateError):
    status, code = 403, "forbidden"


class NotFound(LoregateError):
    status, code = 404, "not_found"


class MethodNotAllowed(LoregateError):
    status, code = 405, "method_not_allowed"


class Conflict(LoregateError):
    status, code = 409, "conflict"


class TooLarge(LoregateError):
    status, code = 413, "request_too_large"


class Unprocessable(LoregateError):
    status, code = 422, "invalid_value"


class LimitReached(LoregateError):
    status, code = 429, "rate_limit_exceeded"

    def __init__(self, message: str, *, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = max(1, math.ceil(retry_after))
        self.headers["retry-after"] = str(self.retry_after)


class ProviderFailed(LoregateError):
    status, code = 502, "provider_error"


class Unavailable(LoregateError):
    status, code = 503, "unavailable"


class ProviderTimedOut(ProviderFailed):
    status, code = 504, "provider_timeout"


class LoopDetected(LoregateError):
    status, code = 508, "loop_detected"

    def __init__(self) -> None:
        super().__init__("This request looped back to the gateway: a provider's base_url points at loregate itself.")
        self.headers["x-should-retry"] = "false"
