"""Our matcher and its peers behind one interface, each called by its cheapest route."""

import ctypes
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import llama_cpp
import numpy as np

from edgegram import Grammar, Vocabulary
from edgegram.mask.arena import load_kernels
from edgegram.system.llama import Weights


class Steps(NamedTuple):
    """One text's matcher. `accept` is called only with tokens that are allowed."""

    fill: Callable[[], object]
    allows: Callable[[int], bool]
    accept: Callable[[int], object]


Start = Callable[[], Steps]


class Engine(Protocol):
    name: str

    def from_schema(self, schema: Any) -> Start: ...


class Tokens:
    """One vocabulary, as each engine needs it."""

    def __init__(self, path: Path) -> None:
        self.vocabulary = Vocabulary.from_gguf(path)
        self.weights = Weights(path, vocab_only=True)
        self.end = llama_cpp.llama_vocab_eos(self.weights.vocab)
        self.mask = self.vocabulary.new_mask()
        self._words = self.mask.data

    def of(self, text: str) -> list[int]:
        return self.weights.tokenize(text.encode("utf-8", "surrogatepass"))

    def in_mask(self, token: int) -> bool:
        return bool(self._words[token >> 5] >> (token & 31) & 1)


class Ours:
    name = "edgegram"

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        load_kernels()

    def from_schema(self, schema: Any) -> Start:
        return self.from_grammar(Grammar.from_schema(schema))

    def from_grammar(self, grammar: Grammar) -> Start:
        compiled = grammar.compile(self._tokens.vocabulary, cache=False)

        def start() -> Steps:
            matcher = compiled.matcher()
            fill = partial(matcher.fill_mask, self._tokens.mask)
            return Steps(fill, self._tokens.in_mask, matcher.accept)

        return start


class Llguidance:
    name = "llguidance"

    def __init__(self, tokens: Tokens) -> None:
        import llguidance.llamacpp

        self._tokens, self._matchers = tokens, llguidance.LLMatcher
        self._tokenizer = llguidance.llamacpp.lltokenizer_from_vocab(tokens.weights.vocab)

    def from_schema(self, schema: Any) -> Start:
        grammar = self._matchers.grammar_from_json_schema(json.dumps(schema))
        first = self._matchers(self._tokenizer, grammar, log_level=0)
        if first.is_error():
            raise ValueError(first.get_error())
        mask = self._tokens.mask

        def start() -> Steps:
            # Resetting keeps the lexer states that earlier texts built, as our cache does.
            matcher = first if first.reset() else self._matchers(self._tokenizer, grammar)
            fill = partial(matcher.unsafe_compute_mask_ptr, mask.ctypes.data, mask.nbytes)
            return Steps(fill, self._tokens.in_mask, matcher.consume_token)

        return start


class Glrmask:
    name = "GLRMask"

    def __init__(self, tokens: Tokens) -> None:
        import glrmask

        spellings = map(tokens.vocabulary.token_bytes, range(len(tokens.vocabulary)))
        texts = {token: data for token, data in enumerate(spellings) if data}
        self._tokens, self._grammars = tokens, glrmask.Grammar
        self._vocab = glrmask.Vocab.from_id_to_bytes(texts)

    def from_schema(self, schema: Any) -> Start:
        constraint = self._grammars.from_json_schema(json.dumps(schema)).compile(self._vocab)
        tokens, mask = self._tokens, self._tokens.mask.view(np.int32)

        def start() -> Steps:
            state = constraint.start()

            def allows(token: int) -> bool:
                return bool(state.is_accepting()) if token == tokens.end else tokens.in_mask(token)

            return Steps(partial(state.fill_mask, mask), allows, state.commit_token)

        return start


class Xgrammar:
    name = "xgrammar"

    def __init__(self, tokens: Tokens) -> None:
        import xgrammar

        vocabulary = tokens.vocabulary
        spellings = [vocabulary.token_bytes(token) for token in range(len(vocabulary))]
        facts = xgrammar.TokenizerInfo(spellings, stop_token_ids=[tokens.end])
        self._compiler = xgrammar.GrammarCompiler(facts, max_threads=1, cache_enabled=False)
        self._tokens, self._matchers = tokens, xgrammar.GrammarMatcher

    def from_schema(self, schema: Any) -> Start:
        compiled = self._compiler.compile_json_schema(json.dumps(schema), strict_mode=False)
        mask = self._tokens.mask.view(np.int32)[None]

        def start() -> Steps:
            matcher = self._matchers(compiled)
            fill = partial(matcher.fill_next_token_bitmask, mask)
            return Steps(fill, self._tokens.in_mask, matcher.accept_token)

        return start


class LlamaSampler:
    """llama.cpp's grammar sampler. `allows` asks about one token, so it needs no `fill`."""

    name = "llama.cpp"
    _CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._all = np.zeros(len(tokens.vocabulary), self._CANDIDATE)
        self._all["id"] = np.arange(len(self._all))
        self._all_array = self._array(self._all.ctypes.data, len(self._all))
        self._one: Any = llama_cpp.llama_token_data()
        self._one_array = self._array(ctypes.addressof(self._one), 1)
        self._sampler: Any = None

    @staticmethod
    def _array(address: int, size: int) -> Any:
        data = ctypes.cast(address, llama_cpp.llama_token_data_p)
        return ctypes.pointer(llama_cpp.llama_token_data_array(data, size, -1, False))

    def from_schema(self, schema: Any) -> Start:
        from llama_cpp.llama_grammar import SchemaConverter

        # Its own json_schema_to_gbnf does the same; this spells out that nothing is fetched.
        converter = SchemaConverter(
            prop_order={}, allow_fetch=False, dotall=False, raw_pattern=False
        )
        converter.visit(converter.resolve_refs(schema, "schema"), "")
        return self.from_gbnf(converter.format_grammar())

    def from_gbnf(self, text: str) -> Start:
        if self._sampler:
            llama_cpp.llama_sampler_free(self._sampler)
        vocab = self._tokens.weights.vocab
        sampler = self._sampler = llama_cpp.llama_sampler_init_grammar(
            vocab, text.encode(), b"root"
        )
        if not sampler:
            raise ValueError("llama.cpp cannot read the grammar")

        def allows(token: int) -> bool:
            self._one.id, self._one.logit = token, 0.0
            llama_cpp.llama_sampler_apply(sampler, self._one_array)
            return self._one.logit == 0.0

        def start() -> Steps:
            llama_cpp.llama_sampler_reset(sampler)
            fill = partial(llama_cpp.llama_sampler_apply, sampler, self._all_array)
            return Steps(fill, allows, partial(llama_cpp.llama_sampler_accept, sampler))

        return start
