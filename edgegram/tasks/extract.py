"""Text to a value that matches a schema."""

from __future__ import annotations

import logging
import os
from collections.abc import Collection, Iterable, Mapping
from datetime import date
from typing import TYPE_CHECKING, Any

from edgegram.errors import RecordError, UsageError
from edgegram.grammar.schema.compose import list_of
from edgegram.grounding.values import Path
from edgegram.runtime.options import Sampling, Settings
from edgegram.runtime.requests import Job
from edgegram.tasks import prompts, windows
from edgegram.tasks.checking import Check
from edgegram.tasks.evaluate import checked_rows
from edgegram.tasks.reader import Reader, Reading, too_few_tokens, too_long
from edgegram.tasks.result import Result
from edgegram.tasks.schemas import generation_grammar, quietly, read_schema
from edgegram.tasks.task import Task, result_of
from edgegram.text.source import Source, Span, for_model

if TYPE_CHECKING:
    from edgegram.runtime.engine import Engine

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

_log = logging.getLogger("edgegram")


class Extractor(Task):
    """Fills one schema from many texts.

    `schema` is a JSON Schema, a pydantic model, a shorthand such as "name, age int", or the name
    of a bundled schema. `examples` are `{"input": text, "output": value}`. `ground` makes all
    plain strings (True) or none (False) spans of the text; by default, each field is decided by
    itself. With `many`, the value is a list of every thing that the schema describes. `today`
    is the day from which "next Friday" counts, and `date_order` ("DMY", "MDY" or "YMD") says how
    to read 03/04/25.
    """

    def __init__(
        self,
        schema: Any,
        *,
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
        super().__init__(model, min_confidence, sampling, settings, today, date_order)
        grammar = generation_grammar(read_schema(schema), lenient, schema_path)
        self.schema = grammar.schema
        """The JSON Schema of one thing."""
        rows = checked_rows(examples, "example")
        is_array = isinstance(self.schema, dict) and self.schema.get("type") == "array"
        check = Check(self.schema, is_list=many and not is_array)
        if many and not is_array:
            with quietly():
                grammar = generation_grammar(list_of(self.schema), bool(grammar.unenforced))
        if many:
            for row in rows:
                row["output"] = (
                    row["output"] if isinstance(row["output"], list) else [row["output"]]
                )
        self.grammar = grammar
        for number, row in enumerate(rows, 1):
            if problem := check.mismatch(row["output"]):
                raise UsageError(f"example {number} does not match the schema: {problem}")
        rows = prompts.in_fixed_order(rows)
        reader = Reader(grammar, check, ground, rows, instruction or "", self._calendar)
        self._reader, self._is_many = reader, many
        shown = [(row["input"], row["output"]) for row in rows]
        root = reader.fields.at(()).outline
        self._conversation = prompts.extraction(root, instruction or "", shown)

    def extract(self, text: str) -> Result:
        """The result for one text. Raises RecordError if it fails."""
        return self._one(text)

    def _all_readers(self) -> Iterable[Reader]:
        return [self._reader]

    def _prepare(self, engine: Engine) -> list[int]:
        most, least = self._sampling.max_tokens, self._reader.shortest(engine)
        if most is not None and most < least:
            raise too_few_tokens(most, least)
        self._blank_prompt = self._prompt(engine, "")
        self._fixed_tokens = len(self._blank_prompt)
        return engine.chat.prefix(self._conversation.about(""))

    def _answer(self, engine: Engine, text: str, sampling: Sampling) -> Job[Result]:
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
        lists = [key for key in keys if is_long and self._is_open_list((key,))]
        reading = None
        if not (is_long and (self._is_open_list(()) or (lists and lists == keys))):
            if not fits:
                _log.warning(
                    "a record of %s characters does not fit the context of %d tokens: "
                    "reading it in chunks",
                    f"{len(text):,}",
                    engine.context_size,
                )
            reading = yield from self._read(engine, text, spans, sampling, lists)
        if lists or reading is None:
            spans = windows.paragraphs(text, min(share, _MOST_PARAGRAPH_TOKENS), count)
            listed = yield from self._read(engine, text, spans, sampling, {*keys} - {*lists})
            reading = windows.with_keys_from(reading, listed, lists) if reading else listed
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
