"""How many of a long text's names are found, beside what its paragraphs give alone."""

from pathlib import Path

from bench.accuracy.ours import our_details
from bench.accuracy.scores import pairs, percent
from bench.common import Task, table
from training.corpus import by_source

_WORDS, _SENTENCES_IN_A_PARAGRAPH = 5000, 3
_SCHEMA = {
    "properties": {
        "people": {"type": "array", "items": {"type": "string"}, "description": "named people"}
    },
    "required": ["people"],
}


def documents(model: Path) -> str:
    sentences, names = _sentences()
    step = _SENTENCES_IN_A_PARAGRAPH
    paragraphs = [" ".join(sentences[at : at + step]) for at in range(0, len(sentences), step)]
    layouts = {
        f"{len(paragraphs)} paragraphs, each a record": paragraphs,
        "one record": ["\n\n".join(paragraphs)],
        "one record with no line break": [" ".join(paragraphs)],
    }
    wanted, rows = pairs({"people": names}).keys(), []
    for name, texts in layouts.items():
        details = our_details(model, Task(name, _SCHEMA, [], [{"input": x} for x in texts]))
        found = pairs([each["value"] for each in details]).keys()
        shares = percent([x in found for x in wanted]), percent([x in wanted for x in found])
        rows.append([name, *(f"{share:.0f}%" for share in shares)])
    return table([f"{_WORDS:,} words as", f"recall, of {len(wanted)} names", "precision"], rows)


def _sentences() -> tuple[list[str], list[str]]:
    """From LitBank, which the adapter never saw."""
    listed = {
        text: output[key]
        for group in by_source()["litbank"]
        for text, output in group.rows
        for key in output.keys() & {"people", "characters", "named_characters"}
    }
    sentences: list[str] = []
    for text in listed:
        if len(" ".join(sentences).split()) < _WORDS:
            sentences.append(text)
    return sentences, [name for text in sentences for name in listed[text]]
