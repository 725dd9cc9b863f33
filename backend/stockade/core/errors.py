"""Expected failures. Clients branch on `code`, never on the wording."""

from typing import Any


class StockadeError(Exception):
    status = 400
    code = "bad_request"

    def __init__(self, message: str, *, code: str | None = None, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code
        self.details = details


class Unauthenticated(StockadeError):
    status = 401
    code = "unauthenticated"


class Forbidden(StockadeError):
    status = 403
    code = "forbidden"


class NotFound(StockadeError):
    """Also the answer for what exists but belongs to another team."""

    status = 404
    code = "not_found"

    def __init__(self, thing: str) -> None:
        super().__init__(f"there is no such {thing}, or your teams cannot see it")


class Conflict(StockadeError):
    status = 409
    code = "conflict"


class TooLarge(StockadeError):
    status = 413
    code = "too_large"


class Invalid(StockadeError):
    status = 422
    code = "invalid"


class Throttled(StockadeError):
    status = 429
    code = "throttled"


class Undecided(StockadeError):
    """The analysis was stopped before it had an answer."""

    status = 422
    code = "undecided"


class Unavailable(StockadeError):
    status = 503
    code = "unavailable"

    def __init__(self) -> None:
        super().__init__("the console cannot use its database just now; try again")


class CannotStart(Exception):
    """A reason to refuse to start, in words for the operator."""
