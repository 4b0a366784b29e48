"""Failures in the shape that OpenAI's clients expect."""

import logging
from typing import Any

from edgegram.errors import EdgegramError, ModelError

log = logging.getLogger("edgegram")

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_BUDGET_HINT = "raise --max-tokens"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class ApiError(Exception):
    def __init__(
        self, message: str, param: str | None = None, *, status: int = 400, code: str | None = None
    ) -> None:
        super().__init__(message)
        self.message, self.param, self.status, self.code = message, param, status, code

    @property
    def headers(self) -> dict[str, str]:
        return _HEADERS.get(self.status, {})

    def body(self) -> dict[str, Any]:
        usual = "server_error" if self.status >= 500 else "invalid_request_error"
        message = f"{self.param}: {self.message}" if self.param else self.message
        kind = _TYPES.get(self.status, usual)
        return {"error": {"message": message, "type": kind, "param": self.param, "code": self.code}}


def explain(error: EdgegramError) -> str:
    """The error's text, without a hint about command-line options, which a client cannot set."""
    return error.message if " --" in (error.hint or "") else str(error)


def as_api_error(error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if isinstance(error, RecursionError):
        return ApiError("the request is nested too deeply")
    if isinstance(error, EdgegramError) and not isinstance(error, ModelError):
        if error.message.startswith("the prompt is too long"):
            return ApiError(explain(error), code="context_length_exceeded")
        is_budget = error.hint == _BUDGET_HINT
        return ApiError(explain(error), "max_tokens" if is_budget else None)
    log.error("a request failed: %r", error)
    log.debug("its traceback", exc_info=error)
    return ApiError("the server failed on this request; its log has the cause", status=500)
