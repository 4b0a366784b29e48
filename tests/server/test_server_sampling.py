"""Choices, probabilities, biases and templates, against llama.cpp's own logits."""

import json

import numpy as np
import pytest

from edgegram.runtime.logits import log_softmax
from tests.runtime.test_loop import oracle_logits
from tests.runtime.tiny import CHATML, write_tiny
from tests.server.process import HELLO, Server

PROMPT, LETTERS = [1, 300, 301], "root ::= [a-e]{12}"
A = 264  # the token of "a", which b to e follow
NO_BYTES = {str(7 + byte): -100 for byte in b"abcde"}  # They spell the same letters.


def complete(server, **body):
    reply = server.ask("/v1/completions", {"prompt": PROMPT, "grammar": LETTERS} | body)
    assert reply.status == 200, reply.json
    return reply.json


def tokens_of(choice):
    return [A + "abcde".index(char) for char in choice["text"]]


def test_logprobs_are_the_models_own(tiny, tiny_path):
    (choice,) = complete(tiny, logprobs=3, logit_bias=NO_BYTES)["choices"]
    rows = log_softmax(oracle_logits(tiny_path, PROMPT + tokens_of(choice)))[2:-1]
    found = choice["logprobs"]
    assert ("".join(found["tokens"]), found["text_offset"]) == (choice["text"], [*range(12)])
    assert found["token_logprobs"] == pytest.approx(rows[range(12), tokens_of(choice)], abs=0.05)
    assert [max(x.values()) for x in found["top_logprobs"]] == pytest.approx(rows.max(1), abs=0.05)


@pytest.mark.parametrize("stream", [False, True])
def test_a_chats_logprobs_spell_its_content(tiny, stream):
    schema = {"type": "object", "properties": {"é": {"enum": ["a b", 2]}}, "required": ["é"]}
    reply = tiny.client.chat.completions.create(
        model="any", messages=HELLO, logprobs=True, top_logprobs=2, stream=stream,
        extra_body={"json_schema": schema},
    )  # fmt: skip
    choices = [chunk.choices[0] for chunk in reply] if stream else reply.choices
    entries = [entry for x in choices if x.logprobs for entry in x.logprobs.content]
    text = "".join((x.delta if stream else x.message).content or "" for x in choices)
    assert b"".join(bytes(entry.bytes) for entry in entries).decode() == text
    assert json.loads(text) and {len(entry.top_logprobs) for entry in entries} == {2}


@pytest.mark.parametrize(
    "body",
    [
        {"presence_penalty": 2},
        {"frequency_penalty": 1.5},
        {"repeat_penalty": 9, "repeat_last_n": 3},
    ],
)
def test_penalties_follow_their_formulas(tiny, tiny_path, body):
    body["logit_bias"] = {str(A): 1.5, str(A + 1): -100} | NO_BYTES
    tokens = tokens_of(complete(tiny, **body)["choices"][0])
    for at, row in enumerate(oracle_logits(tiny_path, PROMPT + tokens)[2:-1, A : A + 5]):
        uses = np.array([tokens[:at].count(A + n) for n in range(5)])
        factor = np.array(
            [body.get("repeat_penalty", 1) ** (A + n in tokens[:at][-3:]) for n in range(5)]
        )
        row = np.where(row > 0, row / factor, row * factor) + np.array([1.5, -100, 0, 0, 0])
        row -= (
            body.get("presence_penalty", 0) * (uses > 0) + body.get("frequency_penalty", 0) * uses
        )
        assert row[tokens[at] - A] > row.max() - 0.05


def test_choices_and_random_seeds_differ(tiny):
    reply = complete(tiny, n=3, temperature=3, seed=7)
    texts = [choice["text"] for choice in reply["choices"]]
    assert [x["index"] for x in reply["choices"]] == [0, 1, 2] and len(set(texts)) == 3
    assert (reply["usage"]["prompt_tokens"], reply["usage"]["completion_tokens"]) == (3, 36)
    streamed = ["", "", ""]
    ask = {"model": "any", "prompt": PROMPT, "n": 3, "temperature": 3, "seed": 7, "stream": True}
    for chunk in tiny.client.completions.create(**ask, extra_body={"grammar": LETTERS}):
        streamed[chunk.choices[0].index] += chunk.choices[0].text
    assert streamed == texts
    assert len({complete(tiny, temperature=3, seed=-1)["choices"][0]["text"] for _ in "abc"}) > 1


def test_special_tokens_are_read_only_when_asked(tiny):
    def length(**body):
        return complete(tiny, prompt="<|im_start|>", **body)["usage"]["prompt_tokens"]

    assert length(parse_special=True) == 2 < length()


def test_a_last_assistant_message_is_continued(smol):
    messages = [{"role": "user", "content": "Count to five."}]
    messages += [{"role": "assistant", "content": "One, two, three,"}]
    assert smol.say(messages=messages, max_tokens=2) == " four,"


def test_thinking_and_template_variables(tmp_path):
    text = "{{ greeting }}" + CHATML + "{% if enable_thinking %}<think>{% endif %}"
    with Server(write_tiny(tmp_path / "thinks.gguf", template=text), tmp_path) as server:
        ask = {"grammar": 'root ::= "ok"', "logit_bias": {str(A): 100}}
        plain = server.chat(**ask, store=False).json
        assert plain["choices"][0]["message"] == {
            "role": "assistant",
            "content": "ok",
            "refusal": None,
        }
        thought = server.chat(**ask, reasoning_effort="minimal").json
        assert thought["choices"][0]["message"]["content"] == "ok"
        assert thought["choices"][0]["message"]["reasoning_content"]
        assert thought["usage"]["completion_tokens"] > 2
        greeted = server.chat(**ask, chat_template_kwargs={"greeting": "<s><s>"}).json
        assert greeted["usage"]["prompt_tokens"] >= plain["usage"]["prompt_tokens"] + 6
        assert server.ask("/v1/health").json["status"] == "ok"
