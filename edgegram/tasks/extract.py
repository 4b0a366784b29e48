"""Text to a value that matches a schema."""

from __future__ import annotations

import logging
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from datetime import date
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from edgegram.errors import RecordError, UsageError
from edgegram.grammar.schema.compose import list_of
from edgegram.grounding.values import Path
from edgegram.runtime.options import Sampling, Settings
from edgegram.runtime.requests import Job
from edgegram.tasks import prompts, windows
from edgegram.tasks.batches import batches
from edgegram.tasks.checking import Check
from edgegram.tasks.evaluate import checked_rows
from edgegram.tasks.loading import load_schema
from edgegram.tasks.reader import Reader, Reading, too_few_tokens, too_long
from edgegram.tasks.result import Result
from edgegram.tasks.schemas import generation_grammar, quietly
from edgegram.tasks.task import Task, result_of
from edgegram.text.source import Source, Span, for_model

if TYPE_CHECKING:
    from edgegram.learning.file import Learned
    from edgegram.runtime.engine import Engine
    from edgegram.tasks.learned_job import LearnedJob

# Small models miss more in a longer chunk, and attention costs more.
_MOST_CHUNK_TOKENS = 1024
_FEWEST_CHUNK_TOKENS = 24
_MOST_CHARACTERS_PER_TOKEN = 32
# A record is split unless it leaves this much room for its answer, beyond the shortest one.
_ANSWER_TOKENS = 256
_LONG_TEXT = 1000  # characters
# A small model lists the things of a paragraph, and gives up on those of a page.
_MOST_LISTED_AT_ONCE, _MOST_PARAGRAPH_TOKENS = 256, 160
_BOUNDS_A_LIST = ("minItems", "maxItems", "prefixItems", "enum", "const")

# A record goes to the model if one of the learner's choices is more likely wrong than right.
ASK_BELOW = 0.5
_ROUTES = ("learned", "unsure", "unfamiliar", "invalid")
_FAST_BATCH, _SLOW_BATCH = 256, 64

_log = logging.getLogger("edgegram")


class Extractor(Task):
    """Fills one schema from many texts.

    `schema` is a JSON Schema, a pydantic model, a dataclass, a TypedDict, a shorthand such as
    "name, age int", or the name of a bundled schema.
    `examples` are `{"input": text, "output": value}`. `ground` makes all
    plain strings (True) or none (False) spans of the text; by default, each field is decided by
    itself. With `many`, the value is a list of every thing that the schema describes. `today`
    is the day from which "next Friday" counts, and `date_order` ("DMY", "MDY" or "YMD") says how
    to read 03/04/25.

    `learned` is what `learn` gave, or its file. It brings the schema, and the options that are not
    given here. The model then answers only the records in which the learner's confidence is below
    `ask_below`, those of a new kind unless that is 0, and those that would break the schema.
    """

    def __init__(
        self,
        schema: Any = None,
        *,
        learned: Learned | str | os.PathLike[str] | None = None,
        ask_below: float = ASK_BELOW,
        model: str | os.PathLike[str] | Engine | None = None,
        instruction: str | None = None,
        examples: Iterable[Mapping[str, Any]] = (),
        ground: bool | None = None,
        min_confidence: float = 0.0,
        many: bool = False,
        lenient: bool = False,
        schema_path: str | os.PathLike[str] | None = None,
        today: date | str | None = None,
        date_order: str | None = None,
        sampling: Sampling | None = None,
        settings: Settings | None = None,
    ) -> None:
        if learned is not None:
            from edgegram.learning.file import Learned, load

            learned = learned if isinstance(learned, Learned) else load(learned)
            kept, own = learned.options, learned._reader
            examples, instruction = examples or kept["examples"], instruction or kept["instruction"]
            today, date_order = today or kept["today"], date_order or kept["date_order"]
            ground, lenient = kept["ground"] if ground is None else ground, kept["lenient"]
            min_confidence, many = min_confidence or kept["min_confidence"], many or kept["many"]
            model = model or (own.name if own else None)
            schema = learned.schema if schema is None else schema
        elif schema is None:
            raise UsageError("an Extractor needs a schema, or a job that was learned")
        super().__init__(model, min_confidence, sampling, settings, today, date_order)
        given = load_schema(schema, is_typed=False).value if isinstance(schema, str) else schema
        grammar = generation_grammar(given, lenient, schema_path)
        self.schema = grammar.schema
        """The JSON Schema of one thing."""
        if learned is not None and (self.schema, many) != (learned.schema, learned.options["many"]):
            hint = "leave out the schema and --many: the learned job has them"
            raise UsageError("the job was learned for another schema", hint)
        is_array = isinstance(self.schema, dict) and self.schema.get("type") == "array"
        self._check = check = Check(self.schema, is_list=many and not is_array)
        if many and not is_array:
            with quietly():
                grammar = generation_grammar(list_of(self.schema), bool(grammar.unenforced))
        self.grammar, self._is_many = grammar, many
        is_class = isinstance(schema, type) or hasattr(schema, "validate_json")
        self._typing = {"_class": schema, "_is_many": many and not is_array} if is_class else {}
        rows = self._checked(checked_rows(examples, "example"))
        rows = prompts.in_fixed_order(rows)
        reader = Reader(grammar, check, ground, rows, instruction or "", self._calendar)
        self._reader = reader
        shown = [(row["input"], row["output"]) for row in rows]
        root = reader.fields.at(()).outline
        self._conversation = prompts.extraction(root, instruction or "", shown)
        self._learned: LearnedJob | None = None
        if learned is not None:
            from edgegram.tasks.learned_job import LearnedJob

            if not (isinstance(ask_below, int | float) and 0 <= ask_below <= 1):
                raise UsageError(f"ask_below must be from 0 to 1, not {ask_below!r}")
            self._learned = LearnedJob(learned, ask_below, reader, self._calendar)

    def extract(self, text: str) -> Result:
        """The result for one text. Raises RecordError if it fails."""
        if self._learned is None:
            return self._typed(self._one(text))
        (result,) = self._with_learned(self._learned, [text])
        if result.error:
            raise result.error
        self._say(result._notices)
        return self._typed(result)

    def load(self) -> None:
        if self._learned:
            self._learned.load(self._open)
        if not self._learned or self._learned.learned.unlearned:
            super().load()

    def close(self) -> None:
        if self._learned:
            self._learned.close()
        super().close()

    @property
    def routes(self) -> dict[str, int]:
        tally = self._learned.tally if self._learned else None
        return {} if tally is None else {route: tally[route] for route in _ROUTES}

    def _checked(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        for number, row in enumerate(rows, 1):
            if self._is_many and not isinstance(row["output"], list):
                row["output"] = [row["output"]]
            if problem := self._check.mismatch(row["output"]):
                raise UsageError(f"example {number} does not match the schema: {problem}")
        return rows

    def _results(self, records: Iterable[str | None]) -> Iterator[Result]:
        if (job := self._learned) is None:
            for result in super()._results(records):
                yield self._typed(result)
            return
        for batch in batches(records, _SLOW_BATCH if job.learned.needs_model else _FAST_BATCH):
            yield from map(self._typed, self._with_learned(job, batch))

    def _typed(self, result: Result) -> Result:
        return replace(result, **self._typing) if self._typing else result

    def _with_learned(self, job: LearnedJob, batch: list[Any]) -> Iterator[Result]:
        job.load(self._open)
        texts = [text for text in batch if isinstance(text, str)]
        found = iter(job.answers(texts, self._min_confidence) if texts else ())
        answers = [
            next(found) if isinstance(text, str) else Result() if text is None else None
            for text in batch
        ]
        open_ones = (x for x in zip(batch, answers, strict=True) if not isinstance(x[1], Result))
        asked = self._run(self._completed(text, part) for text, part in open_ones)
        with closing(asked):
            for answer, following in pairwise([*answers, None]):
                self._has_more_ready = isinstance(following, Result)
                yield answer if isinstance(answer, Result) else next(asked)

    def _completed(self, text: str, part: Result | Reading | None) -> Job[Result]:
        """The model's answer, for all that is not in `part`."""
        engine = self._load()[0]
        if isinstance(part, Reading):
            with suppress(RecordError):
                return (yield from self._answer(engine, text, self._sampling, part))
        return (yield from self._job(engine, text, self._sampling))

    def _all_readers(self) -> Iterable[Reader]:
        return [self._reader]

    def _prepare(self, engine: Engine) -> list[int]:
        most, least = self._sampling.max_tokens, self._reader.shortest(engine)
        if most is not None and most < least:
            raise too_few_tokens(most, least)
        self._blank_prompt = self._prompt(engine, "")
        self._fixed_tokens = len(self._blank_prompt)
        return engine.chat.prefix(self._conversation.about(""))

    def _answer(
        self, engine: Engine, text: str, sampling: Sampling, known: Reading | None = None
    ) -> Job[Result]:
        least = self._reader.shortest(engine)
        room = engine.context_size - self._fixed_tokens - least
        spare = min(_ANSWER_TOKENS, (sampling.max_tokens or engine.context_size) - least)
        # In a small context, the text and its answer get half of the room each.
        share = max(room // 2, room - spare)
        is_huge = len(text) > _MOST_CHARACTERS_PER_TOKEN * engine.context_size
        prompt = [] if is_huge else self._prompt(engine, text)
        length = len(prompt) - self._fixed_tokens if prompt else len(text)
        fits = length <= max(share, _FEWEST_CHUNK_TOKENS)
        if not fits and share < _FEWEST_CHUNK_TOKENS:
            raise too_long(engine, len(prompt) or self._fixed_tokens, least)

        def count(piece: str) -> int:
            return len(engine.tokenizer.plain(for_model(piece)))

        spans: Iterable[Span] = [(0, len(text))]
        if not fits:
            spans = windows.split(text, min(share, _MOST_CHUNK_TOKENS), count)
        keys = self._reader.fields.at(()).outline.keys
        # A budget is for the whole record, so it cannot be spent on each paragraph.
        is_long = length > _MOST_LISTED_AT_ONCE and not sampling.max_tokens and text.strip()
        given = list(known.value) if known else []
        lists = [x for x in keys if is_long and x not in given and self._is_open_list((x,))]
        reading = None
        if not (is_long and (self._is_open_list(()) or (lists and lists == keys))):
            if not fits:
                _log.warning(
                    "a record of %s characters does not fit the context of %d tokens: "
                    "reading it in chunks",
                    f"{len(text):,}",
                    engine.context_size,
                )
            reading = yield from self._read(engine, text, spans, sampling, lists + given)
        if lists or reading is None:
            spans = windows.paragraphs(text, min(share, _MOST_PARAGRAPH_TOKENS), count)
            listed = yield from self._read(engine, text, spans, sampling, {*keys} - {*lists})
            reading = windows.with_keys_from(reading, listed, lists) if reading else listed
        reading = windows.with_keys_from(reading, known, given) if known else reading
        if (is_long or not fits) and (problem := self._reader.check.mismatch(reading.value)):
            raise RecordError(f"the value merged from chunks breaks the schema: {problem}")
        self._reader.settle(reading, self._min_confidence)
        if self._is_many and not reading.value and len(text) >= _LONG_TEXT:
            reading.notices.add("--many found nothing in a long text: describe what to look for")
        return result_of(reading, engine, len(prompt) or self._fixed_tokens + count(text))

    def _read(
        self,
        engine: Engine,
        text: str,
        spans: Iterable[Span],
        sampling: Sampling,
        skipped: Collection[str],
    ) -> Job[Reading]:
        readings: list[tuple[int, Reading]] = []
        for start, end in spans:
            prompt, source = self._prompt(engine, text[start:end]), Source(text[start:end])
            if source.text.strip() or (end == len(text) and not readings):
                reading = yield from self._reader.read(
                    engine, prompt, b"", source, sampling, self._blank_prompt, skipped=skipped
                )
                readings.append((start, reading))
        return windows.merge(readings)

    def _is_open_list(self, path: Path) -> bool:
        """Whether it lists things of the text, and any number of them would be valid."""
        outline, item = self._reader.fields.at(path).outline, self._reader.fields.at((*path, 0))
        is_bounded = outline.is_entangled or outline.has(*_BOUNDS_A_LIST)
        return outline.types == {"array"} and not (is_bounded or item.is_judged)

    def _may_vary(self, path: Path) -> bool:
        is_item = self._reader.fields.at(()).outline.types == {"array"}
        outline = self._reader.fields.at((0, *path) if is_item else path).outline
        return len(outline.options or ()) != 1

    def _prompt(self, engine: Engine, text: str) -> list[int]:
        return engine.chat.render(self._conversation.about(text))
