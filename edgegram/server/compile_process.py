"""The inside of a compile process: limit itself, make the constraint, try it, and send it back."""

import logging
import pickle
import resource
import signal
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from edgegram.errors import EdgegramError, GrammarError
from edgegram.mask.compiled import CompiledGrammar
from edgegram.mask.vocabulary import Vocabulary
from edgegram.runtime.writer import shortest_within
from edgegram.server.constraints import Recipe
from edgegram.server.errors import explain

_MOST_EXTRA_BYTES = 1 << 30
_MOST_CPU_SECONDS = 10
_TRIAL_TOKENS = 64
_TRIAL_SECONDS = 1.5
_PICKLE_DEPTH = 5000


def run(pipe: Connection, recipe: Recipe, model: Path, context: int) -> None:
    """Send what the recipe makes or, as a string, why it was refused."""
    _limit_self()
    try:
        made = recipe.make()
        vocabulary = Vocabulary.from_gguf(model)
        for grammar in made.grammars:
            _try_out(grammar.compile(vocabulary), context)
        sys.setrecursionlimit(_PICKLE_DEPTH)
        answer = pickle.dumps(made)
    except EdgegramError as error:
        answer = pickle.dumps(explain(error))
    except (MemoryError, RecursionError):
        answer = pickle.dumps("is too large or too deeply nested to compile")
    with suppress(BrokenPipeError):
        pipe.send_bytes(answer)


def _limit_self() -> None:
    # A terminal or systemd signals the whole group, but the server drains, and needs this compile.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    # Notices about a client's schema are not for the server's log.
    logging.disable()
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (_MOST_CPU_SECONDS, _MOST_CPU_SECONDS))
    with suppress(OSError, ValueError):
        pages = int(Path("/proc/self/statm").read_text().split()[0])
        most = pages * resource.getpagesize() + _MOST_EXTRA_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (most, most))


def _try_out(compiled: CompiledGrammar, context: int) -> None:
    """Walk at random for a while. An ambiguous grammar compiles at once, and is slow only here."""
    vocabulary, matcher = compiled.vocabulary, compiled.matcher()
    mask, random = vocabulary.new_mask(), np.random.default_rng(0)
    shortest_within(matcher, context)
    deadline = time.process_time() + _TRIAL_SECONDS
    for _ in range(_TRIAL_TOKENS):
        matcher.fill_mask(mask)
        allowed = np.unpackbits(mask.view(np.uint8), bitorder="little")
        allowed[list(vocabulary.end_tokens)] = 0
        if not allowed.any():
            return
        matcher.accept(int(random.choice(np.flatnonzero(allowed))))
        matcher.ending_bound()
        if time.process_time() > deadline:
            raise GrammarError(
                "is too slow to match beside other requests", "make it less ambiguous"
            )
