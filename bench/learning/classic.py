"""The peers: a CRF on word features for spans, and a TF-IDF classifier for options."""

import re
import tempfile
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from edgegram.text.numbers import find_numbers

_WORD = re.compile(r"[^\W\d_]+|\d+|\S")
Row = dict[str, Any]


def predictions(schema: dict[str, Any], rows: list[Row], texts: list[str]) -> list[Row]:
    """For a flat schema. A field that holds other fields, as a log's message, gets its own CRF."""
    fields, values = schema["properties"], [dict[str, Any]() for _ in texts]
    classes = [key for key, x in fields.items() if "enum" in x or "boolean" in x["type"]]
    for key in classes:
        for value, label in zip(values, _classified(rows, key, texts), strict=True):
            value[key] = label
    tagged = [key for key in fields if key not in classes]
    outer = [
        key for key in tagged if sum(_holds_another(x, key, tagged) for x in rows) > len(rows) / 2
    ]
    for keys in filter(None, [[key for key in tagged if key not in outer], *([x] for x in outer)]):
        for value, found in zip(values, _tagged(rows, keys, texts), strict=True):
            for key, text in found:
                kinds = str(fields[key]["type"])
                if "array" in kinds:
                    value[key] = list(dict.fromkeys([*value.get(key, []), text]))
                elif "string" in kinds:
                    value.setdefault(key, text)
                elif numbers := find_numbers(text):
                    value.setdefault(key, float(numbers[0].best.value))
    return values


def _classified(rows: list[Row], key: str, texts: list[str]) -> list[Any]:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline, make_union

    classes = list(dict.fromkeys(row["output"].get(key) for row in rows))
    if len(classes) == 1:
        return classes * len(texts)
    words = TfidfVectorizer(ngram_range=(1, 2))
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5))
    model = make_pipeline(make_union(words, letters), LogisticRegression(C=30, max_iter=500))
    model.fit([x["input"] for x in rows], [classes.index(x["output"].get(key)) for x in rows])
    return [classes[index] for index in model.predict(texts)]


def _spans(row: Row, key: str) -> Iterator[tuple[int, int]]:
    given, text = row["output"].get(key), row["input"]
    for value in given if isinstance(given, list) else [given]:
        if isinstance(value, str):
            found = re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text, re.IGNORECASE)
            yield from [found.span()] if found else []
        elif value is not None:
            numbers = (x for x in find_numbers(text) if abs(float(x.value) - value) < 0.011)
            yield from [x.span for x in numbers][:1]


def _holds_another(row: Row, key: str, keys: list[str]) -> bool:
    others = [span for other in keys if other != key for span in _spans(row, other)]
    return any(a <= c and d <= b for a, b in _spans(row, key) for c, d in others)


def _features(text: str) -> list[list[str]]:
    words = _WORD.findall(text)
    shapes = [re.sub(r"(.)\1+", r"\1", "".join(map(_shape, word))) for word in words]
    return [
        [
            *(f"{name}={part.lower()}" for name, part in (("<", word[:3]), (">", word[-3:]))),
            *(
                f"{name}{offset}={each[at + offset] if 0 <= at + offset < len(words) else ''}"
                for name, each in (("word", [x.lower() for x in words]), ("shape", shapes))
                for offset in range(-2, 3)
            ),
        ]
        for at, word in enumerate(words)
    ]


def _shape(char: str) -> str:
    return "0" if char.isdigit() else "A" if char.isupper() else "a" if char.isalpha() else char


def _tagged(rows: list[Row], keys: list[str], texts: list[str]) -> Iterator[list[tuple[str, str]]]:
    import pycrfsuite

    trainer, tagger = pycrfsuite.Trainer(verbose=False), pycrfsuite.Tagger()
    trainer.set_params({"c1": 0.02, "c2": 0.02, "max_iterations": 100})
    for row in rows:
        starts = [word.start() for word in _WORD.finditer(row["input"])]
        tags = ["O"] * len(starts)
        for key in keys:
            for start, end in _spans(row, key):
                for index, at in enumerate(x for x, y in enumerate(starts) if start <= y < end):
                    tags[at] = f"{'I' if index else 'B'} {key}"
        trainer.append(_features(row["input"]), tags)
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(path := str(Path(folder, "crf")))
        tagger.open(path)
        for text in texts:
            tags, found = tagger.tag(_features(text)), []
            for (_, key), run in groupby(_numbered(tags, text), key=lambda each: each[0]):
                spans = [span for _, span in run]
                found += [(key, text[spans[0][0] : spans[-1][1]])] if key else []
            yield found


def _numbered(tags: list[str], text: str) -> Iterator[tuple[tuple[int, str], tuple[int, int]]]:
    number = 0
    for tag, word in zip(tags, _WORD.finditer(text), strict=True):
        number += tag[0] != "I"
        yield (number, tag[2:]), word.span()
