"""Runs a task's job against a stand-in for the weights, which wants to write given texts.

Everything else is real: the vocabulary, the matcher, the masks and the sampler.
"""

import numpy as np

from edgegram.grounding.scorer import Scorer
from edgegram.runtime.requests import Look
from edgegram.runtime.writer import Writer

ANSWER_STARTS = b"assistant\n"
# Plain weights, so that a refit changes no test of how a value is put together.
SCORER = Scorer(
    choice={"logprob": 1, "same_span": -3, "reused": -1, "named": 3},
    trust={"bias": 2, "share": 1, "opening": 1, "stay": 1, "logprob": 1, "same_span": -6}
    | {"repeats_value": -9, "option": -4, "named": 4, "needed": 2, "unstated": -4},
    written={"bias": -4, "named_a_comment": 6, "asked_to_write": 6},
    hopeless_above=30,
)


def run(engine, job, *wishes):
    """The job's result. Of the wishes that fit the text so far, earlier ones are likelier."""
    reply = None
    while True:
        try:
            request = job.send(reply)
        except StopIteration as end:
            return end.value
        if isinstance(request, Look):
            ends = range(len(request.prompt) - request.last + 1, len(request.prompt) + 1)
            reply = np.array([_logits(engine, request.prompt[:end], wishes) for end in ends])
            reply = reply if request.among is None else reply[:, request.among]
            continue
        writer = Writer(engine.model, request)
        while writer.reply is None:
            writer.take(_logits(engine, writer.tokens, wishes))
        reply = writer.reply


def _logits(engine, tokens, wishes):
    prompt = b"".join(map(engine.vocab.token_bytes, tokens))
    # A class is asked for on the last line of a plain text.
    text = prompt.rpartition(ANSWER_STARTS if ANSWER_STARTS in prompt else b"\n")[2]
    logits = np.zeros(len(engine.vocab), np.float32)
    for rank, wish in reversed(list(enumerate(wish.encode() for wish in wishes))):
        if wish.startswith(text):
            rest = wish[len(text) :]
            for token in _first_token(engine, rest) if rest else engine.vocab.end_tokens:
                logits[token] = 20 - rank
    return logits


def _first_token(engine, data):
    """The token that the tokenizer would start with, or one for a part of a character."""
    first = engine.tokenizer.continuation(data)[0]
    if data.startswith(engine.vocab.token_bytes(first)):
        return [first]
    return engine.vocab._tokens_spelt(data[:1])
