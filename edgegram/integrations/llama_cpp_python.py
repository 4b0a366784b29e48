"""Our matcher in place of the grammar sampler, on a caller's own `llama_cpp.Llama`.

That library runs logits processors inside a C callback, which swallows their exceptions and then
samples without them. So the callback only applies a mask, and every
token is checked again outside it, before the caller sees it.
"""

import inspect
from collections.abc import Generator
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np
from llama_cpp import Llama, LlamaGrammar, LogitsProcessorList

from edgegram.errors import UsageError
from edgegram.files import exact_json
from edgegram.grammar.grammar import Grammar
from edgegram.mask.compiled import CompiledGrammar
from edgegram.mask.vocabulary import Vocabulary
from edgegram.runtime.spacing import Spacing
from edgegram.tasks.schemas import generation_grammar

AnyLlama = TypeVar("AnyLlama", bound=Llama)
_KEPT_GRAMMARS = 16


def attach(llama: AnyLlama) -> AnyLlama:
    """Make `llama` enforce its `grammar=` and `response_format=` arguments with edgegram.

    `grammar=` then also takes an `edgegram.Grammar`. Returns the same object.
    """
    if not isinstance(llama, Llama):
        raise UsageError(f"attach takes a llama_cpp.Llama, not {type(llama).__name__}")
    if not isinstance(llama, _Attached):
        own = type(llama)
        attached = _Attached if own is Llama else type(own.__name__, (_Attached, own), {})
        llama.__class__ = attached
    return llama


class _Attached(Llama):
    def create_chat_completion(self, *args: Any, **kwargs: Any) -> Any:
        # The library's own conversion drops keywords, and falls back to any JSON when it fails.
        call = inspect.signature(Llama.create_chat_completion).bind(self, *args, **kwargs).arguments
        del call["self"]
        if (grammar := _format_grammar(call.get("response_format"))) is not None:
            if call.get("grammar") is not None:
                raise UsageError("pass grammar or response_format, not both")
            call |= {"grammar": grammar, "response_format": None}
        return super().create_chat_completion(**call)

    def generate(self, *args: Any, **kwargs: Any) -> Generator[int, Any, None]:
        call = inspect.signature(Llama.generate).bind(self, *args, **kwargs).arguments
        del call["self"]
        grammar = call.pop("grammar", None)
        if grammar is None:
            return super().generate(**call)
        grammar = _as_ours(grammar)
        spacing = Spacing(self._vocabulary) if _leaves_spaces_open(grammar) else None
        return self._generate_under(_compile(grammar, self._vocabulary), spacing, call)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary.from_gguf(self.model_path)

    def _generate_under(
        self, compiled: CompiledGrammar, spacing: Spacing | None, call: dict[str, Any]
    ) -> Generator[int, Any, None]:
        vocabulary, matcher = compiled.vocabulary, compiled.matcher()
        mask = vocabulary.new_mask()
        respelt: dict[int, bytes] = {}

        def apply_mask(_: np.ndarray, logits: np.ndarray) -> np.ndarray:
            if spacing:
                respelt.update(spacing.admit(logits, mask, matcher))
            allowed = np.unpackbits(mask.view(np.uint8), count=len(logits), bitorder="little")
            return np.where(allowed, logits, -np.inf)

        theirs = call.get("logits_processor") or []
        call["logits_processor"] = LogitsProcessorList([*theirs, apply_mask])
        matcher.fill_mask(mask)
        for token in super().generate(**call):
            is_last = token in vocabulary.end_tokens and matcher.is_complete
            if (data := respelt.get(token)) is None:
                matcher.accept(token)
            else:
                matcher.accept_bytes(data)
            if spacing:
                piece = vocabulary.token_bytes(token)
                spacing.advance(piece, piece if data is None else data)
            respelt.clear()
            if (yield token) is not None:
                raise UsageError("tokens cannot be sent into a generation under a grammar")
            if is_last:
                return
            matcher.fill_mask(mask)


def _format_grammar(response_format: Any) -> Grammar | None:
    kind = response_format and response_format.get("type")
    if not response_format or kind == "text":
        return None
    if kind not in ("json_object", "json_schema"):
        raise UsageError(f"response_format has the unknown type {kind!r}")
    schema = response_format.get("json_schema", response_format).get("schema")
    if schema is None and kind == "json_schema":
        raise UsageError("response_format has no schema")
    return _from_schema(exact_json.dumps({"type": "object"} if schema is None else schema))


def _as_ours(grammar: Any) -> Grammar:
    if isinstance(grammar, LlamaGrammar):
        return _from_gbnf(grammar._grammar)
    if not isinstance(grammar, Grammar):
        raise UsageError(f"grammar is a Grammar or a LlamaGrammar, not {type(grammar).__name__}")
    return grammar


_from_gbnf = lru_cache(_KEPT_GRAMMARS)(Grammar.from_gbnf)


@lru_cache(_KEPT_GRAMMARS)
def _from_schema(source: str) -> Grammar:
    return Grammar.from_schema(exact_json.loads(source))


@lru_cache(_KEPT_GRAMMARS)
def _compile(grammar: Grammar, vocabulary: Vocabulary) -> CompiledGrammar:
    if _leaves_spaces_open(grammar):
        grammar = generation_grammar(grammar, lenient=False)
    return grammar.compile(vocabulary)


def _leaves_spaces_open(grammar: Grammar) -> bool:
    """The model's own white space reaches the caller, and a narrow grammar would refuse it."""
    return grammar.kind == "schema" and not grammar._options["narrow"]
