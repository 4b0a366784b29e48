"""A task, with all that a job needs to know about it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from edgegram.records.shape import Shape

if TYPE_CHECKING:
    from edgegram.runtime.stats import Stats
    from edgegram.tasks.result import Result


class Task(Protocol):
    _has_more_ready: bool

    def map(self, records: Iterable[str | None]) -> Iterator["Result"]: ...

    @property
    def stats(self) -> "Stats | None": ...

    @property
    def routes(self) -> dict[str, int]: ...


@dataclass(frozen=True)
class Work:
    task: Task
    keywords: dict[str, Any]  # what the task was made with, but for the schema
    schema: Any  # all else that decides a result
    shape: Shape  # of one written value
    files: Sequence[str]  # read for the above, so never to be overwritten
    many: bool = False
    needs_model: bool = True  # for every record
