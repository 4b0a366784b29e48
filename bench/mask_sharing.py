"""Whether worker processes share one copy of a compiled grammar."""

import multiprocessing
import re
import tempfile
from pathlib import Path
from typing import Any

from bench.common import load_task, table
from edgegram import Grammar, Vocabulary
from edgegram.mask.compiled_file import load_grammar, precompile

_WORKERS = 4
_MAPS = Path("/proc/self/smaps")


def _work(grammar: Path, vocabulary_path: Path, all_there: Any, answers: Any) -> None:
    vocabulary = Vocabulary.from_gguf(vocabulary_path)
    matcher = load_grammar(grammar).compile(vocabulary, cache=False).matcher()
    mask = vocabulary.new_mask()
    for token in matcher.ending():
        matcher.fill_mask(mask)
        matcher.accept(token)
    all_there.wait()
    # Pss divides each page among the processes that map it, so the sum counts it once.
    mappings = re.findall(rf"{re.escape(str(grammar))}\n(?:.*\n)*?Pss: +(\d+)", _MAPS.read_text())
    answers.put(1024 * sum(map(int, mappings)))
    all_there.wait()


def sharing_table(vocabulary_path: Path) -> str:
    if not _MAPS.exists():
        raise NotImplementedError("it needs Linux's /proc")
    context = multiprocessing.get_context("spawn")
    grammar = Grammar.from_schema(load_task("restaurant").schema, narrow=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "grammar.egc").resolve()
        size = precompile(grammar, Vocabulary.from_gguf(vocabulary_path), path).size
        all_there, answers = context.Barrier(_WORKERS), context.Queue()
        arguments = (path, vocabulary_path, all_there, answers)
        workers = [context.Process(target=_work, args=arguments) for _ in range(_WORKERS)]
        for worker in workers:
            worker.start()
        held = sum(answers.get(timeout=120) for _ in workers)
        for worker in workers:
            worker.join()
    if not held:
        raise RuntimeError("the workers did not map the compiled file")
    header = ("compiled file", f"held by {_WORKERS} processes together", "copies")
    return table(header, [(f"{size / 1e6:.2f} MB", f"{held / 1e6:.2f} MB", f"{held / size:.2f}")])
