"""How large a schema may be, and what happens to a constraint that cannot be enforced."""

from edgegram.errors import GrammarError

MAX_SCHEMA_CHARACTERS = 8_000_000
MAX_SUBSCHEMAS = 50_000  # distinct ones, as written and again as merged
MAX_DEPTH = 100  # of subschemas or constants inside one another
MAX_ALTERNATIVES = 512  # shapes of one type that a value may take; the matcher runs them all
MAX_WORK = 150_000  # steps of logic, about ten microseconds each
MAX_TOTAL_STATES = 150_000  # in all of a schema's patterns, numbers and array graphs
MAX_ARRAY_STEPS = 20_000  # edges of the graph for `contains` or `uniqueItems`
MAX_LISTED = 256  # values or keys that are listed one by one
MAX_COUNT = 2**30 - 1  # lengths and counts; a text is smaller than 1 GiB

LENIENT_HINT = "pass --lenient to check it after generation"


class Refusal(GrammarError):
    """An error that has its pointer already, and that `Gaps` lets pass."""


class Gaps:
    """The constraints left out of a grammar. Unless `lenient`, the first one is an error.

    A caller that goes on after `leave` must accept more values than the schema, never fewer.
    """

    def __init__(self, lenient: bool) -> None:
        self.lenient = lenient
        self.messages: dict[str, str] = {}
        self._states = 0

    def count_states(self, states: int) -> None:
        """Call it with 0 before building an automaton, and with its size afterwards."""
        self._states += states
        if self._states > MAX_TOTAL_STATES:
            raise GrammarError(
                f"the schema's automata pass the limit of {MAX_TOTAL_STATES:,} states in all",
                "use fewer or simpler patterns",
            )

    def leave(self, pointer: str, problem: str, advice: str | None = None) -> None:
        message = f"{pointer} {problem}"
        if not self.lenient:
            raise Refusal(message, f"{advice}, or {LENIENT_HINT}" if advice else LENIENT_HINT)
        self.messages.setdefault(pointer, message)

    def leave_for(self, pointer: str, error: GrammarError) -> None:
        """Leave out what failed with `error`, unless something further in has been refused."""
        if isinstance(error, Refusal):
            raise error
        self.leave(pointer, f"cannot be enforced: {error.message}", error.hint)
