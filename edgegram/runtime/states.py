"""Reads texts as far as a middle layer of the model, for the learner. Nothing is generated."""

import threading
import time
from collections.abc import Iterator, Sequence

import numpy as np

from edgegram.errors import ModelError
from edgegram.runtime.model import Model
from edgegram.system.llama import Entry

# A longer text is read in pieces, so that its cost grows no faster than its length.
_PIECE_TOKENS = 512


class StateReader:
    """It has a cache of its own, as the passes that it cuts short would spoil the decode loop's."""

    def __init__(self, model: Model, layers: int) -> None:
        self._model, self._lock = model, threading.Lock()
        self._context, self._slots = model.shallow_context(layers, _PIECE_TOKENS + 1)
        # The first token's state is an outlier, whatever the token.
        self._lead = model.tokenizer.plain("\n")[0]

    def read(self, texts: Sequence[tuple[bytes, np.ndarray]]) -> list[np.ndarray]:
        """For each text and offsets into it: the states of the tokens that reach those offsets."""
        model, started = self._model, time.perf_counter()
        spelt = [model.tokenizer.continuation(data) for data, _ in texts]
        pieces = [
            [self._lead, *tokens[start : start + _PIECE_TOKENS]]
            for tokens in spelt
            for start in range(0, len(tokens), _PIECE_TOKENS)
        ]
        found, pending = [], np.zeros((0, model.width), np.float32)
        with self._lock:
            if not self._context.is_open:
                raise ModelError("the model has been closed")
            passes = self._passes(pieces)
            for tokens, (_, offsets) in zip(spelt, texts, strict=True):
                parts = [pending]
                while sum(map(len, parts)) < len(tokens):
                    parts.append(next(passes))
                states, pending = np.split(np.concatenate(parts), [len(tokens)])
                ends = np.cumsum([len(model.vocab.token_bytes(token)) for token in tokens])
                own = np.zeros((len(offsets), model.width), np.float32)
                own = states.take(ends.searchsorted(offsets), 0, mode="clip") if tokens else own
                found.append(own / (np.linalg.norm(own, axis=1, keepdims=True) + 1e-9))
        model.stats.prompt_tokens += sum(map(len, pieces))
        model.stats.prompt_seconds += time.perf_counter() - started
        return found

    def close(self) -> None:
        with self._lock:
            self._context.close()

    def _passes(self, pieces: list[list[int]]) -> Iterator[np.ndarray]:
        """The states of all tokens but the leading ones, in order."""
        entries: list[Entry] = []
        for number, tokens in enumerate(pieces):
            slot = number % self._slots
            if entries and entries[0].slot == slot:
                yield self._run(entries)
            self._context.truncate(slot, 0)
            for position, token in enumerate(tokens):
                entries.append(Entry(token, position, slot, False))
                if len(entries) == self._model.pass_tokens:
                    yield self._run(entries)
        if entries:
            yield self._run(entries)

    def _run(self, entries: list[Entry]) -> np.ndarray:
        states = self._context.states(entries)[[entry.position > 0 for entry in entries]]
        self._model.stats.passes += 1
        entries.clear()
        return states
