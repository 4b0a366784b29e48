"""Learns a job from labelled rows, or from records that the model labels first."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np

from edgegram.errors import UsageError
from edgegram.grounding.values import Path, leaves, pointer
from edgegram.learning import sampling as samples
from edgegram.learning import teaching
from edgegram.learning.agreement import f1, least_by_column
from edgegram.learning.columns import Text
from edgegram.learning.file import Learned, Reader
from edgegram.learning.fitting import FOLDS, Course, States
from edgegram.learning.learner import Guess
from edgegram.learning.planning import Row
from edgegram.runtime.options import Sampling, Settings
from edgegram.tasks.evaluate import checked_rows
from edgegram.tasks.extract import Extractor
from edgegram.tasks.learned_job import MOST_CHARACTERS, identity_of, without_codes

if TYPE_CHECKING:
    from edgegram.runtime.engine import Engine

FEWEST_ROWS = 8
USUAL_SAMPLE = 100
_MOST_WORDS = 500_000
_MOST_DRAWN, _MOST_DRAWN_CHARACTERS = 10_000, 2_000_000
_MOST_SHOWN, _MOST_SHOWN_CHARACTERS = 8, 3000
# The share of the model's layers that is run. docs/benchmarks/learning.md says how it was chosen.
_DEPTH = 0.18
# The model's states must add this much F1 to be worth loading it.
_WORTH_A_MODEL = 0.01
# So many of the usual records count as of a known kind.
_FAMILIAR = 0.95
_ROWS_AT_ONCE = 64

OnProgress = Callable[[str, int, int], object]

_log = logging.getLogger("edgegram")


def learn(
    schema: Any,
    examples: Iterable[Mapping[str, Any]] = (),
    records: Iterable[str | None] = (),
    *,
    sample: int = USUAL_SAMPLE,
    on_labels: Callable[[list[dict[str, Any]]], object] | None = None,
    on_progress: OnProgress | None = None,
    model: "str | os.PathLike[str] | Engine | None" = None,
    instruction: str | None = None,
    ground: bool | None = None,
    min_confidence: float = 0.0,
    many: bool = False,
    lenient: bool = False,
    schema_path: str | os.PathLike[str] | None = None,
    today: date | str | None = None,
    date_order: str | None = None,
    sampling: Sampling | None = None,
    settings: Settings | None = None,
) -> Learned:
    """A job for `Extractor(learned=...)`, from labelled `examples` and unlabelled `records`.

    The model labels a `sample` of the records. `on_labels` gets those labels as soon as they are
    made, and `on_progress` a stage, the steps done and their number. The other arguments are as
    for Extractor.
    """
    if isinstance(records, str) or not (isinstance(sample, int) and sample >= 0):
        raise UsageError("learn takes many records, and a sample that is a whole number")
    given = checked_rows(examples, "example")
    options: dict[str, Any] = {"instruction": instruction, "ground": ground, "many": many}
    options |= {"lenient": lenient, "today": today, "date_order": date_order}
    machine: dict[str, Any] = {"model": model, "sampling": sampling, "settings": settings}
    plain = Extractor(schema, schema_path=schema_path, min_confidence=min_confidence, **options)
    given = plain._checked(given)
    options |= {"examples": _shown(given), "today": today and str(plain._calendar.today)}
    with Extractor(plain.schema, **options, **machine) as teacher:
        lesson = _Lesson(teacher, on_progress or (lambda *_: None))
        lesson.take(given, records, sample)
        if on_labels:
            on_labels(lesson.labels)
        return lesson.learned(options | {"min_confidence": min_confidence})


def _shown(given: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The few rows that go into the model's prompt."""
    shown, room = [], _MOST_SHOWN_CHARACTERS
    for number in samples.varied([row["input"] for row in given[:_MOST_DRAWN]], _MOST_SHOWN):
        if len(given[number]["input"]) <= room:
            shown.append(given[number])
            room -= len(given[number]["input"])
    return shown


class _Lesson:
    def __init__(self, teacher: Extractor, on_progress: OnProgress) -> None:
        self._teacher, self._on_progress = teacher, on_progress
        self._root = teacher._reader.fields.at(()).outline
        self._given: list[Row] = []
        self._taught: list[Row] = []
        self._rare: set[str] = set()
        """Texts that were picked for being unusual, so that no figure is taken from them."""
        self.labels: list[dict[str, Any]] = []

    def take(self, given: list[dict[str, Any]], records: Iterable[str | None], count: int) -> None:
        for number, row in enumerate(given, 1):
            if len(row["input"]) > MOST_CHARACTERS:
                raise UsageError(f"example {number} is over {MOST_CHARACTERS:,} characters long")
        self._given = [Row(self._text(row["input"]), row["output"]) for row in given]
        known = {row["input"] for row in given}
        usable = (x for x in records if x and x.strip() and len(x) <= MOST_CHARACTERS)
        pool = samples.drawn(usable, _MOST_DRAWN, _MOST_DRAWN_CHARACTERS)
        pool = [text for text in pool if text not in known]
        usual, rest = pool[: count // 2], pool[count // 2 :]
        rare = [rest[at] for at in samples.varied(rest, count - len(usual), [*known, *usual])]
        self._check_count(len({*known, *usual, *rare}))
        self._rare = {without_codes(text)[0] for text in rare}
        self.labels = sorted(self._labelled([*usual, *rare]), key=lambda row: row["confidence"])
        self.labels += given

    def learned(self, options: dict[str, Any]) -> Learned:
        course = self._course([*self._given, *self._corrected()])
        if not course.columns:
            causes = [f"{_name(path)}: {cause}" for path, cause in course.unlearned.items()]
            cause = "; ".join(causes) or "no row has a value"
            raise UsageError(f"no field can be learned ({cause})", "use `extract` by itself")
        reader, states, guesses = self._best_features(course)
        if self._taught:
            course = self._course(list(teaching.overruled(course.rows, guesses)))
            guesses = self._tried(course, states)
        learner, usual = course.fit(states), self._usual(course, guesses)
        paths = {each.path for each in course.columns}
        return Learned(
            self._teacher.schema,
            options,
            {
                _name(each.path): f1((row.value, guess.value, [each.path]) for row, guess in usual)
                for each in course.columns
            },
            f1((row.value, guess.value, paths) for row, guess in usual),
            bool(self._taught),
            {_name(path): cause for path, cause in course.unlearned.items()},
            learner,
            reader,
            float(np.quantile([guess.strangeness for _, guess in usual], _FAMILIAR)),
            self.labels,
        )

    def _labelled(self, texts: list[str]) -> Iterator[dict[str, Any]]:
        if texts:
            _log.info("labelling %d records with the model", len(texts))
        for done, (text, result) in enumerate(zip(texts, self._teacher.map(texts), strict=True), 1):
            self._on_progress("labelling", done, len(texts))
            if result.error or result.finish == "budget":
                continue
            paths = (path for path, _ in leaves(result.value))
            sure = least_by_column((x, result.fields[pointer(x)].confidence) for x in paths)
            self._taught.append(Row(self._text(text), result.value, teaching.doubtful(sure), sure))
            least = round(min(sure.values(), default=1.0), 4)
            yield {"input": text, "output": result.value, "confidence": least}

    def _corrected(self) -> list[Row]:
        if not (self._taught and self._given):
            return self._taught
        course = Course(self._root, [*self._given, *self._taught], self._instruction)
        numbers = range(len(course.rows))
        learner = course.fit(None, numbers[: len(self._given)])
        guesses = course.guesses(learner, numbers[len(self._given) :], None)
        return list(teaching.corrected(self._taught, guesses))

    def _best_features(self, course: Course) -> tuple[Reader | None, States, list[Guess]]:
        """Lexical features alone, unless the model's states do better."""
        lexical = self._tried(course, None)
        if (score := self._score(course, lexical)) > 1 - _WORTH_A_MODEL:
            return None, None, lexical
        reader, states = self._states(course)
        both = self._tried(course, states)
        is_better = self._score(course, both) > score + _WORTH_A_MODEL
        return (reader, states, both) if is_better else (None, None, lexical)

    def _states(self, course: Course) -> tuple[Reader, list[np.ndarray]]:
        engine, count = self._teacher._open(), len(course.rows)
        layers = engine.model.first_layers(_DEPTH)
        reader, states = engine.state_reader(layers), []
        _log.info("reading %d rows with the model's first %d layers", count, layers)
        for start in range(0, count, _ROWS_AT_ONCE):
            numbers = range(count)[start : start + _ROWS_AT_ONCE]
            states += reader.read([course.words.for_model(row) for row in numbers])
            self._on_progress("reading", len(states), count)
        return Reader(*identity_of(engine.path), layers), states

    def _tried(self, course: Course, states: States) -> list[Guess]:
        guesses: dict[int, Guess] = {}
        for done, fold in enumerate(course.held_out(states), 1):
            guesses |= fold
            self._on_progress("cross-validating", done, FOLDS)
        return [guesses[number] for number in range(len(course.rows))]

    def _score(self, course: Course, guesses: list[Guess]) -> float:
        paths, usual = {each.path for each in course.columns}, self._usual(course, guesses)
        return f1((row.value, guess.value, paths - row.unknown) for row, guess in usual)

    def _usual(self, course: Course, guesses: Sequence[Guess]) -> list[tuple[Row, Guess]]:
        pairs = list(zip(course.rows, guesses, strict=True))
        return [pair for pair in pairs if pair[0].text.text not in self._rare] or pairs

    def _course(self, rows: list[Row]) -> Course:
        self._check_count(len({row.text.text for row in rows}))
        if (words := sum(len(row.text.text.split()) for row in rows)) > _MOST_WORDS:
            raise UsageError(
                f"the rows have {words:,} words, and learning takes at most {_MOST_WORDS:,}",
                "give a sample of them: more rows add little by then",
            )
        return Course(self._root, rows, self._instruction)

    def _check_count(self, rows: int) -> None:
        if rows < FEWEST_ROWS:
            raise UsageError(
                f"learning needs at least {FEWEST_ROWS} different rows, and there are {rows}",
                f"add {FEWEST_ROWS - rows} more, with labels or without. 200 are good",
            )

    def _text(self, record: str) -> Text:
        return Text(without_codes(record)[0], self._teacher._calendar)

    @property
    def _instruction(self) -> str:
        return self._teacher._reader.fields.instruction


def _name(path: Path) -> str:
    return ".".join(step for step in path if isinstance(step, str)) or "value"
