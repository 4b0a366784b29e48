"""The text of an assistant's calls so far, and the model's choices between them."""

import math
from typing import Any

import numpy as np

from edgegram.grounding.choices import normalised
from edgegram.grounding.values import spell
from edgegram.runtime.engine import Engine
from edgegram.runtime.logits import log_softmax
from edgegram.runtime.requests import Job, Look
from edgegram.runtime.scoring import score
from edgegram.runtime.tokenizer import common_length
from edgegram.tasks.call_format import CallFormat

# A name this many nats behind the best, bonuses aside, is not read to its end.
_MARGIN = 1.0


class CallText:
    """`prompt` holds the tokens up to the last special one, and `lead` the text after it."""

    def __init__(self, engine: Engine, spelling: CallFormat, prompt: list[int]) -> None:
        self._engine, self._format = engine, spelling
        self.prompt, self.lead = prompt, b""
        self._before_name = spelling.opening

    def starts_call(self, has_results: bool) -> Job[bool]:
        """Whether the model would rather call than reply.

        In the plain format, it declines by naming no tool. Only once it has a tool's result is a
        reply in words likely enough to be weighed.
        """
        if not (self._format.is_native or has_results):
            return True
        first = self._tokens(*self._with_markup(self._format.opening))[len(self.prompt)]
        return bool(log_softmax((yield Look(self.prompt))[0])[first] > math.log(0.5))

    def weigh_names(self, bonuses: dict[str, float]) -> Job[dict[str, float]]:
        """The log-probability of each whole name among these, with its bonus."""
        prompt, lead = self._with_markup(self._before_name)
        scores = np.array(list(bonuses.values()))
        if len(bonuses) > 1:
            # A name's end is scored too, since one name may start another.
            style = self._format.style
            end = style.opening[:1] if style else self._format.middle[:2].encode()
            texts = [self._tokens(prompt, lead + _spelt(name) + end) for name in bonuses]
            shared = min(common_length(texts[0], text) for text in texts[1:])
            rests, margin = [text[shared:] for text in texts], _MARGIN + float(np.ptp(scores))
            scores += [sum(steps) for steps in (yield from score(texts[0][:shared], rests, margin))]
        return dict(zip(bonuses, normalised(scores).tolist(), strict=True))

    def add_name(self, name: str) -> None:
        self.prompt, self.lead = self._with_markup(self._before_name)
        self.lead += _spelt(name)
        self.prompt, self.lead = self._with_markup(self._format.middle)

    def goes_on(self, arguments: Any) -> Job[bool]:
        """Add a call's arguments, and say whether to try another. In the plain format, always."""
        self.lead += self._format.arguments(arguments).encode(errors="replace")
        self._before_name = self._format.separator or ""
        if not self._format.is_native:
            return True
        more, last = (
            self._tokens(*self._with_markup(text))
            for text in (self._before_name, self._format.closing)
        )
        fork = common_length(more, last)
        logits = (yield Look(more[:fork]))[0]
        ends = last[fork : fork + 1] or list(self._engine.vocab.end_tokens)
        return fork < len(more) and bool(logits[more[fork]] > logits[ends].max())

    def _with_markup(self, markup: str) -> tuple[list[int], bytes]:
        """The prompt and the lead after some of the template's own text."""
        tokenizer = self._engine.tokenizer
        found = [(markup.find(each), markup.rfind(each) + len(each)) for each in tokenizer.special]
        if not (found := [span for span in found if span[0] >= 0]):
            return self.prompt, self.lead + markup.encode()
        start, end = min(found)[0], max(span[1] for span in found)
        prompt = self._tokens(self.prompt, self.lead + markup[:start].encode())
        return prompt + tokenizer.markup(markup[start:end]), markup[end:].encode()

    def _tokens(self, prompt: list[int], lead: bytes) -> list[int]:
        return prompt + self._engine.tokenizer.continuation(lead)


def _spelt(name: str) -> bytes:
    return spell(name)[1:-1].encode()
