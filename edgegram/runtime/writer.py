"""Serves one request, a row of logits at a time.

A task has `tokens`, which the model must read, and wants the logits at position `row` next: those
of the tokens `among`, or of all.
"""

import numpy as np

from edgegram.errors import RecordError, UsageError
from edgegram.mask.matcher import Matcher
from edgegram.runtime.cursor import Cursor
from edgegram.runtime.model import Model
from edgegram.runtime.options import Sampling
from edgegram.runtime.requests import Finish, Generate, Guide, Look, Output
from edgegram.runtime.sampler import NO_TOKEN, Sampler, log_mass
from edgegram.runtime.steering import Chance
from edgegram.runtime.stream import TextStream

_NO_GUIDE = Guide()
# A rough count of a long ending may be this many times too high.
_FAR_OVER = 2


class Looker:
    def __init__(self, model: Model, request: Look) -> None:
        self.tokens = list(request.prompt)
        _check_length(model, len(self.tokens))
        if not 0 < request.last <= len(self.tokens):
            raise ValueError(f"no {request.last} last tokens in a prompt of {len(self.tokens)}")
        self.prompt_length = len(self.tokens)
        self.row = len(self.tokens) - request.last
        self.reply: np.ndarray | None = None
        self.among = request.among
        width = len(model.vocab if self.among is None else self.among)
        self._rows = np.empty((request.last, width), np.float32)

    def prepare(self) -> None:
        pass

    def narrow(self) -> None:
        pass

    def take(self, logits: np.ndarray) -> None:
        self._rows[self.row - len(self.tokens)] = logits
        self.row += 1
        if self.row == len(self.tokens):
            self.reply = self._rows


class Writer:
    def __init__(self, model: Model, request: Generate) -> None:
        self.tokens = list(request.prompt)
        self.prompt_length = len(self.tokens)
        self.guide = request.guide or _NO_GUIDE
        self.reply: Output | None = None
        self.among: np.ndarray | None = None
        self._model = model
        self._request = request
        self._sampler = Sampler(request.sampling, self.tokens, model.scratch)
        self._stream = TextStream(request.stop, request.on_text)
        self._data = bytearray()
        self._mask = model.vocab.new_mask()
        self._mask_is_ready = False
        self._sampled = 0
        self.is_steered = request.steering is not None
        self._notes_chances = request.steering is not None and request.steering.rivals is not None
        self._chance: Chance | None = None
        limit = _limit(model, request)
        self.cursor = Cursor(
            model, self.tokens, limit, request.matcher, self.guide, self._emit, request.spacing
        )
        self._go_on()

    @property
    def row(self) -> int:
        return len(self.tokens) - 1

    def prepare(self) -> None:
        """Fill the next mask. It needs no logits, so a GPU may be computing them meanwhile."""
        if self._mask_is_ready:
            return
        if self._request.matcher is not None:
            self._request.matcher.fill_mask(self._mask)
        else:
            self._mask[:] = self._model.free_mask
            for token in self._request.stop_tokens:
                self._mask[token >> 5] |= np.uint32(1 << (token & 31))
        self._mask_is_ready = True

    def narrow(self) -> None:
        """Want only the allowed tokens' logits, if they are few and nothing reads the others."""
        request = self._request
        if request.matcher is not None and not (
            request.guide or request.spacing or self.is_steered
        ):
            self.prepare()
            if 0 < np.count_nonzero(self._mask) < len(self._mask) // 2:
                bits = np.unpackbits(self._mask.view(np.uint8), bitorder="little")
                self.among = np.flatnonzero(bits.view(bool))

    def take(self, logits: np.ndarray) -> None:
        if self.among is not None:
            self._model.scratch_logits[self.among] = logits
            logits, self.among = self._model.scratch_logits, None
        self.prepare()
        mask, self._mask_is_ready = self._mask, False
        matcher, spacing = self._request.matcher, self._request.spacing
        own, steering = logits, self._request.steering
        logits = steering.adjusted(own, self.tokens, self.prompt_length) if steering else own
        respelt = spacing.admit(logits, mask, matcher) if spacing and matcher else {}
        self.guide.restrict(mask, logits)
        token = self._sampler.choose(logits, mask, len(self._data))
        if token == NO_TOKEN:
            raise RecordError("no token of this model's vocabulary can continue the output")
        self._sampled += 1
        self._chance = steering.chance(own, token) if steering and self._notes_chances else None
        guided = self.guide is not _NO_GUIDE
        if self._ends_output(token):
            self._sampled -= 1
            self._finish("stop", token in self._request.stop_tokens)
        elif self.cursor.take(
            token,
            float(logits[token]) - log_mass(logits, mask) if guided else 0,
            respelt.get(token),
        ):
            self._go_on()
        else:
            self._sampled, self._chance = self._sampled - 1, None
            self.cursor.end()
            self._finish("budget")

    def _ends_output(self, token: int) -> bool:
        if token not in self._model.end_tokens and token not in self._request.stop_tokens:
            return False
        # A grammar may also name an end token in the middle of its text.
        return self._request.matcher is None or self._request.matcher.is_complete

    def _go_on(self) -> None:
        if self._model.techniques.jump_forward and not self._notes_chances:
            self.cursor.jump()
        if self._stream.stopped or self.cursor.is_finished:
            self._finish("stop")
        elif self._request.matcher is None and len(self.tokens) == self.cursor.limit:
            self._finish("budget")

    def _emit(self, data: bytes, logprob: float) -> None:
        self._data += data
        if self._notes_chances and self._request.steering:
            # The model has no say in the ending that a budget forces.
            chance = self._chance or Chance(data, 0.0, [])
            self._request.steering.chances.append(chance._replace(data=data))
        self.guide.advance(data, logprob)
        self._stream.write(data)

    def _finish(self, finish: Finish, is_stopped: bool = False) -> None:
        written = self.tokens[self.prompt_length :]
        self._model.stats.sampled_tokens += self._sampled
        self._model.stats.forced_tokens += max(0, len(written) - self._sampled)
        text = self._stream.close()
        data, is_stopped = bytes(self._data), is_stopped or self._stream.stopped
        self.reply = Output(data, text, written, finish, self.prompt_length, is_stopped)


def shortest_within(matcher: Matcher, most: int) -> int:
    """The tokens of the shortest output. Raises UsageError at once if it is far over `most`."""
    if (rough := matcher._rough_ending()) > _FAR_OVER * most:
        raise UsageError(
            f"no valid output fits in {most} tokens: the shortest takes about {rough:,}",
            "lower the schema's minimums, or raise --max-tokens and --ctx",
        )
    return matcher.ending_bound()


def check_budget(matcher: Matcher, sampling: Sampling, context: int) -> int:
    """The same, but `max_tokens` must hold it. A context that does not is the prompt's fault."""
    least = shortest_within(matcher, min(sampling.max_tokens or context, context))
    if sampling.max_tokens is not None and sampling.max_tokens < least:
        raise UsageError(
            f"no valid output fits in {sampling.max_tokens} tokens: the shortest takes {least}",
            "raise --max-tokens",
        )
    return least


def _limit(model: Model, request: Generate) -> int:
    """How many tokens the prompt and the output may have together."""
    length, least = len(request.prompt), 1
    if request.matcher is not None:
        try:
            least = check_budget(request.matcher, request.sampling, model.context_size)
        except UsageError as error:
            raise RecordError(error.message, error.hint) from None
    _check_length(model, length, least)
    return min(model.context_size, length + (request.sampling.max_tokens or model.context_size))


def _check_length(model: Model, prompt: int, output: int = 0) -> None:
    if not prompt:
        raise RecordError("the prompt is empty")
    if prompt + output > model.context_size:
        need = f" and the shortest output {output}" if prompt <= model.context_size else ""
        raise RecordError(
            f"the prompt is too long: it has {prompt} tokens{need}, "
            f"and the context holds {model.context_size}",
            "shorten the input or the examples"
            + (", or raise --ctx" if model.context_size < model.trained_context else ""),
        )
