import json
import pickle
import re

import jsonschema
import llama_cpp
import pytest

import edgegram
from tests.runtime.tiny import write_tiny

ASK = [{"role": "user", "content": "Describe Ada Lovelace, who is 36."}]
# llama-cpp-python's own converter drops `multipleOf` and the range.
SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 12},
        "age": {"type": "integer", "minimum": 100, "maximum": 999, "multipleOf": 7},
    },
    "required": ["name", "age"],
}
DIGITS = edgegram.Grammar.from_regex("[0-9]{3}-é")


def load(path, kind=llama_cpp.Llama):
    return kind(str(path), n_ctx=512, n_threads=1, n_threads_batch=1, verbose=False)


@pytest.fixture(scope="module")
def tiny_path(tmp_path_factory):
    return write_tiny(tmp_path_factory.mktemp("tiny") / "tiny.gguf")


@pytest.fixture
def llm(tiny_path):
    return edgegram.attach(load(tiny_path))


@pytest.mark.parametrize(
    "constraint",
    [
        {"response_format": {"type": "json_object", "schema": SCHEMA}},
        {"response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}},
        {"grammar": edgegram.Grammar.from_schema(SCHEMA)},
    ],
)
def test_a_schema_holds_on_random_weights(constraint, llm):
    for seed in range(5):
        reply = llm.create_chat_completion(ASK, temperature=2, seed=seed, **constraint)
        jsonschema.validate(json.loads(reply["choices"][0]["message"]["content"]), SCHEMA)


def test_greedy_output_equals_llama_cpps_own(model_path):
    grammar = llama_cpp.LlamaGrammar.from_string('root ::= "She is " [a-z0-9 ]{1,30} "."')
    llm = load(model_path)

    def ask():
        return llm.create_chat_completion(ASK, grammar=grammar, temperature=0)["choices"]

    theirs = ask()
    assert edgegram.attach(llm) is llm
    llm.reset()
    assert ask() == theirs


def test_streaming_and_left_recursion(llm):
    grammar = llama_cpp.LlamaGrammar.from_string('root ::= list "!"\nlist ::= list "a" | "é"')
    chunks = llm.create_completion("x", grammar=grammar, stream=True, max_tokens=400, seed=1)
    assert re.fullmatch("éa*!", "".join(chunk["choices"][0]["text"] for chunk in chunks))


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_swallowed_exception_does_not_let_a_token_through(llm):
    def broken(tokens, logits):
        raise RuntimeError("this stops the callback before the mask is applied")

    with pytest.raises(edgegram.TokenError):
        llm("x", grammar=DIGITS, temperature=0, logits_processor=[broken])


def test_what_cannot_be_enforced_is_refused(llm):
    for response_format in ({"type": "json_object", "schema": {"$ref": "#/no"}}, {"type": "xml"}):
        with pytest.raises(edgegram.EdgegramError):
            llm.create_chat_completion(ASK, response_format=response_format)


def test_unconstrained_calls_are_unchanged(llm, tiny_path):
    plain = load(tiny_path)
    assert llm("x", temperature=0)["choices"] == plain("x", temperature=0)["choices"]


def test_subclasses_and_pickles_stay_constrained(llm, tiny_path):
    class Mine(llama_cpp.Llama):
        pass

    mine = edgegram.attach(edgegram.attach(load(tiny_path, Mine)))
    assert isinstance(mine, Mine)
    for model in (mine, pickle.loads(pickle.dumps(llm))):
        assert DIGITS.matches(model("x", grammar=DIGITS)["choices"][0]["text"])
