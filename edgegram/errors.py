"""The errors that edgegram raises on purpose."""


class EdgegramError(Exception):
    """A failure that the user can act on: `message` says where and what, `hint` what to do."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\nhint: {self.hint}" if self.hint else self.message


class GrammarError(EdgegramError, ValueError):
    """A grammar, schema or regex is malformed, or cannot be enforced."""


class ModelError(EdgegramError):
    """A model cannot be found, fetched, loaded or run."""


class UsageError(EdgegramError, ValueError):
    """An option or an input file is unusable, so no work can start."""


class RecordError(EdgegramError):
    """One record failed; others are unaffected."""


class TokenError(EdgegramError, ValueError):
    """A matcher was given a token or text that the grammar does not allow there."""
