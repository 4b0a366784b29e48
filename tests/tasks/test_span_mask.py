"""The jitted grounding mask against a plain enumeration of spans."""

import json
import random
import re

import numpy as np
import pytest

from edgegram import Vocabulary
from edgegram.grounding.span_guide import SpanGuide
from edgegram.grounding.spans import span_cursors
from edgegram.text.source import Source

PIECES = ["the", "The", "cat", "é", "É", "12", '"', "\\", ",", ".", " ", " ", "  "]


def spans_of(text):
    """Each span between word boundaries, as it stands in a JSON string, in lower case."""
    text = re.sub(" +", " ", text)
    edges = [
        i for i in range(len(text) + 1) if not re.fullmatch(r"\w\w", text[max(i - 1, 0) : i + 1])
    ]
    spans = {text[start:end] for start in edges for end in edges if start < end}
    spelt = (json.dumps(span, ensure_ascii=False)[1:] for span in spans if span == span.strip())
    return {fold(span.encode()) for span in spelt}


def fold(data):
    return data.lower().replace("É".encode(), "é".encode())


@pytest.mark.parametrize("name", ["llama2-spm", "llama3"])
def test_a_token_is_allowed_exactly_when_it_keeps_to_a_span(data, name):
    vocab = Vocabulary.from_gguf(data / "vocab" / f"{name}.gguf")
    spellings = [vocab.token_bytes(token) for token in range(len(vocab))]
    alphabet = set("".join(PIECES).upper().encode() + "".join(PIECES).encode())
    # A token with another byte, before any quote, cannot be part of a span.
    possible = [
        t for t, text in enumerate(spellings) if text and set(text.split(b'"')[0]) <= alphabet
    ]
    chooser, logits = random.Random(0), np.zeros(len(vocab), np.float32)
    for _ in range(8):
        text = "".join(chooser.choices(PIECES, k=8)) + " cat"
        closed, source = spans_of(text), Source(text)
        starts = {span[:length] for span in closed for length in range(len(span))}
        guide = SpanGuide(vocab, source, span_cursors(source, [], 1, 99))
        written = b""
        while not guide.done:
            mask = ~vocab.new_mask()
            mask[len(vocab) // 32 :] = 0
            guide.restrict(mask, logits)
            allowed = np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")).tolist()
            after = ((token, fold(written + spellings[token])) for token in possible)
            assert allowed == [
                token for token, text in after if text in starts or text.startswith(tuple(closed))
            ]
            piece = spellings[chooser.choice(allowed)]
            guide.advance(piece, 0.0)
            written += piece
        assert guide.spans(is_cut=False)
