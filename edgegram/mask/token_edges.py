"""Lowers GBNF's token terminals, so that they too keep the output valid UTF-8."""

import re
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgegram.errors import GrammarError
from edgegram.grammar.ir import Tokens
from edgegram.mask import layout as at
from edgegram.mask.program import ProgramWriter
from edgegram.mask.token_table import bits
from edgegram.mask.utf8 import WHOLE_CHAR, ByteTree, read_chars
from edgegram.mask.vocabulary import Vocabulary

_WHOLE_CHARS = re.compile(rb"(?:" + WHOLE_CHAR + rb")*")


class TokenEdges:
    def __init__(self, writer: ProgramWriter, vocabulary: Vocabulary) -> None:
        self._writer = writer
        self._vocabulary = vocabulary
        self._sets: dict[bytes, int] = {}

    def one(self, tokens: Tokens, source: int, target: int) -> None:
        """One token that holds whole characters."""
        self._edge(self._members(tokens) & ~self._splits_chars, source, target)

    def one_or_more(self, tokens: Tokens, source: int, target: int) -> None:
        """A run of tokens, inside which a character may span several."""
        writer, members = self._writer, self._members(tokens)
        pieces = np.flatnonzero(members & self._splits_chars).tolist()
        start, between = writer.node(), writer.node()
        writer.edge(source, at.SKIP, start)
        writer.edge(between, at.SKIP, start)
        writer.edge(between, at.SKIP, target)
        self.one(tokens, start, between)

        nodes: dict[ByteTree, int] = {(): between}
        pending: list[tuple[ByteTree, int]] = [((), start)]
        for position, node in pending:
            moves: dict[ByteTree, NDArray[np.bool_]] = {}
            for token in pieces:
                after = read_chars(position, self._vocabulary.token_bytes(token))
                if after is not None:
                    if after not in moves:
                        moves[after] = np.zeros_like(members)
                    moves[after][token] = True
            for after, movers in moves.items():
                if after not in nodes:
                    nodes[after] = writer.node()
                    pending.append((after, nodes[after]))
                self._edge(movers, node, nodes[after])

    def _edge(self, members: NDArray[np.bool_], source: int, target: int) -> None:
        if not members.any():
            return
        words = bits(members)
        key = words.tobytes()
        if key not in self._sets:
            self._sets[key] = self._writer.add([at.DENSE, *words.tolist()])
        self._writer.words[at.HAS_TOKEN_EDGES] = 1
        self._writer.edge(source, at.TOKENS, target, self._sets[key], int(members.argmax()))

    def _members(self, tokens: Tokens) -> NDArray[np.bool_]:
        vocabulary = self._vocabulary
        if not len(vocabulary):
            raise GrammarError(
                "the grammar names tokens, so text cannot be checked without a vocabulary",
                "spell them as text, or compile the grammar for a model's vocabulary",
            )
        members = np.zeros(32 * vocabulary.mask_words, np.bool_)
        for low, high in tokens.ids:
            if high >= len(vocabulary):
                raise GrammarError(f"no token <[{high}]>: this vocabulary has {len(vocabulary):,}")
            members[low : high + 1] = True
        if tokens.text is not None:
            spelt = vocabulary._tokens_spelt(tokens.text.encode())
            if not spelt:
                raise GrammarError(
                    f"{tokens.text} is not a token of this vocabulary",
                    f'write "{tokens.text}" in quotes to match it as text',
                )
            members[spelt] = True
        if tokens.negated:
            members[: len(vocabulary)] ^= True
            members[: len(vocabulary)] &= vocabulary._roles == at.TEXT_TOKEN
        return members

    @cached_property
    def _splits_chars(self) -> NDArray[np.bool_]:
        flags = np.zeros(32 * self._vocabulary.mask_words, np.bool_)
        for token in range(len(self._vocabulary)):
            text = self._vocabulary.token_bytes(token)
            flags[token] = not text.isascii() and not _WHOLE_CHARS.fullmatch(text)
        return flags
