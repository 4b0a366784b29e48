"""What a job may ask of the decode loop.

A job is a generator: it yields requests, is sent each one's reply, and returns its result. It runs
in the loop's thread and keeps one slot of the KV cache, so a request pays only for the tokens in
which its prompt differs from the last. A request that cannot be served raises RecordError at the
`yield`.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, cast

from edgegram.errors import RecordError
from edgegram.runtime.options import Sampling

if TYPE_CHECKING:
    import numpy as np

    from edgegram.mask.matcher import Matcher
    from edgegram.runtime.spacing import Spacing
    from edgegram.runtime.steering import Steering

Finish = Literal["stop", "budget"]


class Hint(NamedTuple):
    token: int
    certainty: int
    """From 1 to 4, in quarters: how likely it is, if those before it are right."""


class Guide:
    """Narrows one request's output beyond its matcher. It is never rolled back.

    When the budget runs out, the ending is the matcher's alone, and the guide is only told of it.
    """

    @property
    def done(self) -> bool:
        """Whether the request should end here, whatever the matcher could still take."""
        return False

    def restrict(self, mask: np.ndarray, logits: np.ndarray | None) -> None:
        """Clear tokens in `mask`. Without logits, no token is about to be chosen from it."""

    def advance(self, data: bytes, logprob: float) -> None:
        """Take output: a token with its log-probability within the mask, or forced text with 0."""

    def forced_bytes(self, matcher: Matcher) -> bytes:
        """What every continuation starts with. The loop may take only a leading part."""
        return matcher.forced_bytes()

    def draft(self) -> list[Hint] | None:
        """A guess at what comes next, to be verified. None leaves the guessing to the loop."""
        return None


@dataclass(frozen=True)
class Generate:
    """Continue `prompt` under `matcher`, which is advanced in place. The reply is an `Output`.

    Free text, with no matcher, also ends before any of the `stop` strings. `on_text` gets the
    output as it grows, in whole characters and in the loop's thread.
    """

    prompt: Sequence[int]
    matcher: Matcher | None = None
    sampling: Sampling = field(default_factory=Sampling)
    guide: Guide | None = None
    stop: Sequence[str] = ()
    on_text: Callable[[str], object] | None = None
    stop_tokens: Sequence[int] = ()
    """Control tokens that may end free text, beside the model's end tokens."""
    spacing: Spacing | None = None
    """For a matcher of spaced JSON: lets the model break lines, which the output leaves out."""
    steering: Steering | None = None


@dataclass(frozen=True)
class Look:
    """Ask for the logits after each of the prompt's `last` tokens: an array with a row for each."""

    prompt: Sequence[int]
    last: int = 1
    prefix: Sequence[int] = ()
    """What other jobs' prompts will start with too, if that is not the job's own prefix."""
    among: np.ndarray | None = None
    """If given, the rows have only these tokens' logits, which costs less."""


@dataclass(frozen=True)
class Output:
    data: bytes
    text: str
    tokens: list[int]
    """The output as the model read it, without an end token."""
    finish: Finish
    prompt_tokens: int
    is_stopped: bool = False
    """Whether one of the request's own stops ended it."""


Result = TypeVar("Result")
Job = Generator[Generate | Look, Any, Result]


def single(request: Generate) -> Job[Output]:
    """The job that makes one request."""
    return (yield request)


def started(job: Job[Result]) -> Job[Result]:
    """The same job, but that all its work up to the first request is done now, in this thread."""

    def rest(request: Generate | Look | StopIteration) -> Job[Result]:
        try:
            while not isinstance(request, StopIteration):
                try:
                    reply = yield request
                except RecordError as error:
                    request = job.throw(error)
                else:
                    request = job.send(reply)
            raise request
        except StopIteration as end:
            return cast(Result, end.value)
        finally:
            job.close()

    try:
        return rest(next(job))
    except StopIteration as end:
        return rest(end)
