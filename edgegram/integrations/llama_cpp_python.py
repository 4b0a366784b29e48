"""Our matcher in place of the grammar sampler, on a caller's own `llama_cpp.Llama`.

That library runs logits processors inside a C callback, which swallows their exceptions and then
samples without them. So the callback only applies a mask that was filled beforehand, and every
token is checked again outside it, before the caller sees it.
"""

import inspect
from collections.abc import Generator
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np
from llama_cpp import Llama, LlamaGrammar, LogitsProcessorList

from edgegram.errors import UsageError
from edgegram.grammar import exact_json
from edgegram.grammar.grammar import Grammar
from edgegram.mask.compiled import CompiledGrammar
from edgegram.mask.vocabulary import Vocabulary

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
        return self._generate_under(_compile(_as_ours(grammar), self._vocabulary), call)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary.from_gguf(self.model_path)

    def _generate_under(
        self, compiled: CompiledGrammar, call: dict[str, Any]
    ) -> Generator[int, Any, None]:
        vocabulary, matcher = compiled.vocabulary, compiled.matcher()
        mask = vocabulary.new_mask()

        def apply_mask(_: np.ndarray, logits: np.ndarray) -> np.ndarray:
            allowed = np.unpackbits(mask.view(np.uint8), count=len(logits), bitorder="little")
            return np.where(allowed, logits, -np.inf)

        theirs = call.get("logits_processor") or []
        call["logits_processor"] = LogitsProcessorList([*theirs, apply_mask])
        matcher.fill_mask(mask)
        for token in super().generate(**call):
            is_last = token in vocabulary.end_tokens and matcher.is_complete
            matcher.accept(token)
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
    return Grammar.from_schema(exact_json.loads(source), narrow=True)


@lru_cache(_KEPT_GRAMMARS)
def _compile(grammar: Grammar, vocabulary: Vocabulary) -> CompiledGrammar:
    return grammar.narrowed().compile(vocabulary)
