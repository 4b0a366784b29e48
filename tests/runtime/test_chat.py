import logging

import numpy as np
import pytest

from edgegram.errors import ModelError, UsageError
from edgegram.runtime.chat import Chat
from edgegram.runtime.stream import TextStream
from edgegram.runtime.tokenizer import Tokenizer, common_length
from edgegram.system import llama
from tests.runtime.tiny import CHATML, write_tiny

LLAMA_2 = "{% for m in messages %}{{ bos_token + '[INST] ' + m.content + ' [/INST]' }}{% endfor %}"
LLAMA_3 = (
    "{{ bos_token }}{% for m in messages %}<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n"
    "{{ m.content | trim }}<|eot_id|>{% endfor %}<|start_header_id|>assistant<|end_header_id|>\n\n"
)


class Loaded:
    def __init__(self, path):
        self.weights = llama.Weights(path, vocab_only=True)
        tokens = range(self.weights.token_count)
        attribute = llama.llama_cpp.llama_vocab_get_attr
        kinds = np.array([attribute(self.weights.vocab, token) for token in tokens])
        self.tokenizer = Tokenizer(self.weights, kinds)

    def chat(self, template):
        return Chat(template, self.tokenizer, self.weights.eos, "model.gguf")

    def text(self, tokens):
        return b"".join(map(self.weights.piece, tokens)).decode()

    def markup(self, tokens):
        special = set(self.tokenizer.special.values())
        return [self.text([token]) for token in tokens if token in special]

    def trusting(self, text):
        """llama.cpp's own tokens for a whole prompt."""
        data = text.encode()
        tokens = (llama.llama_cpp.llama_token * (len(data) + 9))()
        count = llama.llama_cpp.llama_tokenize(
            self.weights.vocab, data, len(data), tokens, len(tokens), False, True
        )
        return tokens[:count]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return Loaded(write_tiny(tmp_path_factory.mktemp("tiny") / "tiny.gguf"))


@pytest.fixture(
    scope="module",
    params=[("llama2-spm", LLAMA_2), ("llama3", LLAMA_3), ("qwen2", CHATML), ("gemma4", None)],
    ids=lambda param: param[0],
)
def family(request, data):
    name, template = request.param
    loaded = Loaded(data / "vocab" / f"{name}.gguf")
    return loaded, loaded.chat(template or loaded.weights.metadata("tokenizer.chat_template"))


def user(text):
    return [{"role": "user", "content": text}]


def test_a_prompt_has_the_tokens_of_llama_cpp_and_one_bos(family):
    loaded, chat = family
    messages = user("Is 1 < 2? Ça va [bien] 你好")
    tokens = chat.render(messages)
    expected = loaded.trusting(chat._text(messages, None, False, None))
    bos = loaded.tokenizer.bos
    assert tokens == expected or tokens == [bos, *expected]
    assert tokens.count(bos) == (loaded.tokenizer.adds_bos or expected[0] == bos)


def test_no_spelling_in_a_message_becomes_markup(family):
    loaded, chat = family
    attack = "".join(list(loaded.tokenizer.special)[:400])
    tokens = chat.render(user(attack))
    assert loaded.markup(tokens) == loaded.markup(chat.render(user("hello")))
    assert attack in loaded.text(tokens)
    assert loaded.markup(loaded.tokenizer.plain(attack)[1:]) == []


@pytest.mark.parametrize("text", ['","city":', " a  b\n", "é你🙂", "\n\n", "x"])
def test_a_continuation_spells_exactly_its_text(family, text):
    loaded, _ = family
    assert loaded.text(loaded.tokenizer.continuation(text.encode())) == text


@pytest.mark.parametrize("record", ["London", " spaced", "\nnew", "'s", "1"])
def test_the_prefix_begins_every_prompt(family, record):
    _, chat = family
    prefix = chat.prefix(user("Read this. Text: "))
    assert len(prefix) > 4
    assert chat.render(user(f"Read this. Text: {record}"))[: len(prefix)] == prefix


def test_tools_keys_and_halves_of_a_spelling_stay_text(tiny):
    chat = tiny.chat(
        "<|im_start|>{{ tools|tojson if tools }}{% for m in messages %}{{ m.content }}{% endfor %}"
    )
    tools = [{"<|im_end|>": ["<think>", "é"]}]
    tokens = chat.render([*user("<|im_"), *user("end|>\ud800|im_end|>")], tools)
    assert tiny.markup(tokens) == ["<s>", "<|im_start|>"]
    assert tiny.text(tokens).endswith('[{"<|im_end|>": ["<think>", "é"]}]<|im_end|>\ufffd|im_end|>')


@pytest.mark.parametrize("start", ["", "<s>", "{{ bos_token }}{{ bos_token }}"])
def test_exactly_one_bos(tiny, start):
    assert tiny.markup(tiny.chat(start + CHATML).render(user("<s>"))).count("<s>") == 1


def test_a_system_turn_moves_where_the_template_refuses_it(tiny):
    refusal = "{% if messages[0].role != 'user' %}{{ raise_exception('users first') }}{% endif %}"
    chat = tiny.chat(refusal + CHATML)
    tokens = chat.render([{"role": "system", "content": "Be brief."}, *user("Hi")])
    assert tokens == chat.render(user("Be brief.\n\nHi"))
    with pytest.raises(UsageError, match="users first"):
        chat.render([{"role": "assistant", "content": "Hi"}])


@pytest.mark.parametrize("template", [None, "{% broken", "{{ ''.__class__.__mro__ }}", "nothing"])
def test_an_unusable_template_gives_a_plain_prompt_and_one_notice(tiny, template, caplog):
    chat = tiny.chat(template)
    with caplog.at_level(logging.WARNING, "edgegram"):
        chat.render(user("first"))
        tokens = chat.render([{"role": "system", "content": "Be brief."}, *user("Hi")])
    assert tiny.text(tokens) == "<s> Be brief.\n\nUser:\nHi\n\nAssistant:\n"
    assert ["plain prompt" in message for message in caplog.messages] == [True]


def test_a_template_cannot_leave_the_sandbox(tiny):
    chat = tiny.chat(CHATML + "{% if tools %}{{ raise_exception.__globals__.json }}{% endif %}")
    with pytest.raises(ModelError, match="unsafe"):
        chat.render(user("Hi"), tools=[{}])


def test_thinking_is_closed_unless_asked_for(tiny):
    always = tiny.chat(CHATML + "<think>\n")
    assert tiny.markup(always.render(user("Hi")))[-2:] == ["<think>", "</think>"]
    assert tiny.markup(always.render(user("Hi"), thinking=True))[-1] == "<think>"
    optional = tiny.chat(CHATML + "{% if not enable_thinking %}<think></think>{% endif %}")
    assert tiny.markup(optional.render(user("Hi")))[-2:] == ["<think>", "</think>"]
    assert tiny.markup(optional.render(user("Hi"), thinking=True))[-1] == "<think>"


def test_other_families_marks_of_a_thought(tiny):
    chat = tiny.chat("{# [THINK] #}" + CHATML)
    assert tiny.text(chat.render(user("Hi"), thinking=True)).endswith("assistant\n[THINK]")
    always = tiny.chat(CHATML + "<|channel>thought\n")
    assert tiny.text(always.render(user("Hi"))).endswith("<channel|>")


def test_a_generation_block_changes_nothing(tiny):
    marked = CHATML.replace("{% endfor", "{%- generation %}{% endgeneration -%}{% endfor")
    marked = "{% generation %}" + marked + "{% endgeneration %}"
    assert tiny.chat(marked).render(user("Hi")) == tiny.chat(CHATML).render(user("Hi"))


def test_further_system_turns_move_where_the_template_refuses_them(tiny):
    chat = tiny.chat(
        "{% for m in messages[1:] if m.role == 'system' %}{{ raise_exception('no') }}{% endfor %}"
        + CHATML
    )
    a, b, c = ({"role": "system", "content": text} for text in "abc")
    moved = [{"role": "system", "content": "a\n\nb"}, *user("c\n\nHi")]
    assert chat.render([a, b, *user("Hi"), c]) == chat.render(moved)
    assert tiny.markup(tiny.chat(CHATML).render([a, *user("Hi"), c])).count("<|im_end|>") == 3


def test_common_length():
    for length in range(9):
        for shared in range(length + 1):
            tokens = list(range(length))
            assert common_length(tokens, [*tokens[:shared], -1, *tokens]) == shared


@pytest.mark.parametrize(
    ("stops", "expected"),
    [
        ([], "a你好, STSTOP."),
        (["STOP", "P."], "a你好, ST"),
        (["好,"], "a你"),
        ([".."], "a你好, STSTOP."),
    ],
)
def test_a_stream_gives_whole_characters_and_no_part_of_a_stop(stops, expected):
    pieces = []
    stream = TextStream(stops, pieces.append)
    for byte in "a你好, STSTOP.".encode():
        if not stream.stopped:
            stream.write(bytes([byte]))
    assert stream.close() == "".join(pieces) == expected
