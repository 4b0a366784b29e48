"""A whole answer under a grammar, as `generate` and the server's chat ask for one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from edgegram.files import exact_json
from edgegram.grammar.grammar import Grammar
from edgegram.runtime.options import Sampling
from edgegram.runtime.requests import Generate, Job, Output
from edgegram.runtime.spacing import Spacing
from edgegram.runtime.steering import Steering
from edgegram.tasks.checking import Check
from edgegram.tasks.schemas import generation_grammar, quietly

if TYPE_CHECKING:
    from edgegram.mask.compiled import CompiledGrammar


class AnswerForm:
    """Models write better JSON with spaces, so they always do. The text is spaced as was asked."""

    def __init__(self, grammar: Grammar, is_compact: bool = False) -> None:
        self.grammar, self.check, self._is_compact = grammar, None, False
        if grammar.kind == "schema":
            with quietly():
                self.grammar = generation_grammar(grammar, grammar._options["lenient"])
            self.check = Check(grammar.schema)
            self._is_compact = is_compact or not grammar._options["spaced"]

    def write(
        self,
        compiled: CompiledGrammar,
        prompt: list[int],
        sampling: Sampling,
        on_text: Callable[[str], object] | None,
        steering: Steering | None = None,
    ) -> Job[Output]:
        """`compiled` is `self.grammar`. JSON that breaks its schema raises RecordError."""
        pieces: list[str] = []
        compactor = exact_json.Compactor()

        def take(piece: str) -> None:
            pieces.append(compactor.feed(piece) if self._is_compact else piece)
            if on_text and pieces[-1]:
                on_text(pieces[-1])

        spacing = Spacing(compiled.vocabulary) if self.check else None
        output = yield Generate(
            prompt, compiled.matcher(), sampling, on_text=take, spacing=spacing, steering=steering
        )
        text = "".join(pieces)
        if self.check:
            self.check.enforce(exact_json.loads(text))
        return replace(output, text=text)
