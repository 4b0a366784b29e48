"""The parameters that say how tokens are chosen, and how long the model may think."""

from dataclasses import replace
from typing import Any

from edgegram.errors import UsageError
from edgegram.runtime.chat import OWN_VARIABLES
from edgegram.runtime.options import Sampling
from edgegram.runtime.steering import Steering
from edgegram.server.fields import NUMBER, Fields

_MOST_RIVALS, _MOST_BIASES, _BAN = 20, 1024, -100
# The tokens that a thought may take.
_EFFORTS = {"none": 0, "minimal": 32, "low": 128, "medium": 512, "high": 2048, "xhigh": 8192}


def read_sampling(body: Fields) -> Sampling:
    sampling = Sampling()
    for name, setting, kinds in (
        ("temperature", "temperature", NUMBER),
        ("top_p", "top_p", NUMBER),
        ("min_p", "min_p", NUMBER),
        ("top_k", "top_k", (int,)),
        ("seed", "seed", (int,)),
        ("n_predict", "max_tokens", (int,)),
        ("max_tokens", "max_tokens", (int,)),
        ("max_completion_tokens", "max_tokens", (int,)),
    ):
        value = body.take(name, *kinds)
        # llama-server's clients write -1 for "no limit" and for a random seed.
        if value is not None and not (value == -1 and setting in ("max_tokens", "top_k", "seed")):
            try:
                sampling = replace(sampling, **{setting: value})
            except UsageError as error:
                body.refuse(name, error.message.removeprefix(f"{setting} "))
    return sampling


def read_steering(body: Fields, is_chat: bool) -> Steering | None:
    if is_chat:
        wanted, rivals = (
            body.take("logprobs", bool),
            body.between("top_logprobs", 0, _MOST_RIVALS, 0),
        )
        if rivals and not wanted:
            body.refuse("top_logprobs", "needs logprobs")
        rivals = rivals if wanted else None
    else:
        body.drop(*["logprobs"] * (body.peek("logprobs") is False))
        rivals = body.between("logprobs", 0, _MOST_RIVALS, None)
    repeat = body.between("repeat_penalty", 0.01, 100.0, 1)
    steering = Steering(
        _bias(body),
        body.between("presence_penalty", -2.0, 2.0, 0),
        body.between("frequency_penalty", -2.0, 2.0, 0),
        repeat,
        body.between("repeat_last_n", 0, 1 << 30, Steering.repeat_window),
        rivals,
    )
    return None if steering == Steering(repeat_window=steering.repeat_window) else steering


def read_thinking(body: Fields) -> tuple[int, dict[str, Any]]:
    """The most tokens of a thought, and the template's variables."""
    variables = dict(body.take("chat_template_kwargs", dict, default={}))
    for name in sorted(OWN_VARIABLES & variables.keys()):
        body.refuse("chat_template_kwargs", f"cannot set {name}")
    if not isinstance(is_on := variables.pop("enable_thinking", None), bool | None):
        body.refuse("chat_template_kwargs", "takes enable_thinking as true or false")
    effort = "medium" if is_on else "none"
    if body.peek("reasoning_effort") is not None:
        effort = body.one_of("reasoning_effort", *_EFFORTS)
        variables |= {"reasoning_effort": effort} if _EFFORTS[effort] else {}
    return 0 if is_on is False else _EFFORTS[effort], variables


def _bias(body: Fields) -> dict[int, float]:
    """OpenAI's object, or llama-server's list of pairs, in which false bans a token."""
    given, bias = body.take("logit_bias", dict, list, default={}), {}
    for pair in given.items() if isinstance(given, dict) else given:
        token, value = pair if isinstance(pair, list | tuple) and len(pair) == 2 else ("", 0)
        is_token = str(token).isascii() and str(token).isdecimal() and len(str(token)) < 10
        if not (is_token and type(value) in (*NUMBER, bool) and _BAN <= value <= -_BAN):
            body.refuse("logit_bias", "takes token ids, each with a number from -100 to 100")
        bias[int(token)] = float("-inf") if value is False or value == _BAN else float(value)
    if len(bias) > _MOST_BIASES:
        body.refuse("logit_bias", f"takes at most {_MOST_BIASES} tokens")
    return bias
