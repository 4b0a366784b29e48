"""Written against the documented names of release d0ac103, on which it runs too. Never edit it."""

import pickle
import sys

from edgegram import (
    EdgegramError,
    Evidence,
    Extractor,
    Generation,
    Grammar,
    GrammarError,
    ModelError,
    RecordError,
    Report,
    Result,
    Sampling,
    Settings,
    TokenError,
    ToolCaller,
    UsageError,
    Vocabulary,
    attach,
    evaluate,
    generate,
)
from edgegram.models import resolve

model = resolve(sys.argv[1])
TEXT, ROW = "Ada lives in London", {"input": "Bob lives in Rome", "output": {"city": "Rome"}}
sampling = Sampling(temperature=0, top_k=40, top_p=0.9, min_p=0.0, seed=1, max_tokens=64)
settings = Settings(threads=1, batch=2, ctx=1024, gpu_layers=0)
options = {"model": model, "sampling": sampling, "settings": settings, "instruction": "Be exact."}
options |= {"ground": True, "min_confidence": 0.0, "lenient": False}

extractor = Extractor("city!", examples=[ROW], many=False, schema_path=None, **options)
assert extractor.stats is None and "city" in extractor.schema["properties"]
with pickle.loads(pickle.dumps(extractor)) as extractor:
    extractor.load()
    result = extractor.extract(TEXT)
    assert isinstance(result, Result) and (result.finish, result.error) == ("stop", None)
    assert result.details()["value"] == result.value == {"city": "London"}
    evidence = result.fields["/city"]
    assert isinstance(evidence, Evidence) and evidence.span == (13, 19)
    assert evidence.grounded and not evidence.doubtful and 0 < evidence.confidence <= 1
    assert [each.value for each in extractor.map([TEXT, None])] == [result.value, None]
    report = evaluate(extractor, [{"input": TEXT, "output": result.value}])
    assert isinstance(report, Report) and report.to_json() and report.records_per_second > 0
    assert (report.records, report.exact, report.valid, len(report.misses)) == (1, 1, 1, 0)
    for score in (report.overall, *report.fields.values()):
        assert (score.precision, score.recall, score.f1, score.support) == (1, 1, 1, 1)
with Extractor("city!", many=True, **options) as extractor:
    result = extractor.extract(TEXT)
    assert [each.value for each in result.split()] == result.value


def find(city: str) -> None:
    """Find a city."""


caller = ToolCaller([find], tool_choice="required", parallel=False, think=0, **options)
caller.load()
assert caller.call(TEXT).value["name"] == next(iter(caller.map([TEXT]))).value["name"] == "find"
assert caller.stats is not None
caller.close()

pieces, choices = [], Grammar.from_choices(["yes", "no"])
shared = {"model": model, "sampling": sampling, "settings": settings}
answer = generate("Is it?", choices, system="Be brief.", on_text=pieces.append, **shared)
assert isinstance(answer, Generation) and answer.finish == "stop"
assert "".join(pieces) == answer.text in ("yes", "no")

schema = {"type": "integer", "x-note": 1}
grammar = Grammar.from_schema(schema, narrow=False, spaced=False, lenient=False, path=None)
assert grammar.schema == schema and grammar.annotations and not grammar.unenforced
assert Grammar.from_gbnf(grammar.narrowed().to_gbnf()).matches("12")
assert Grammar.from_regex("a+b").first_mismatch("aac") == 2

vocab = Vocabulary.from_gguf(model)
matcher, mask = choices.compile(vocab, cache=False).matcher(), vocab.new_mask()
(token,) = (token for token in range(len(vocab)) if vocab.token_bytes(token) == b"y")
matcher.fill_mask(mask)
assert mask[token >> 5] >> (token & 31) & 1 and matcher.allows(token)
matcher.accept(token)
assert (matcher.forced_bytes(), matcher.allowed_length(b"ex")) == (b"es", 1)
assert b"".join(map(vocab.token_bytes, matcher.clone().ending())) == b"es"
matcher.accept_bytes(b"es")
assert matcher.is_complete and matcher.is_finished and matcher.allows(vocab.end_tokens[0])
matcher.rollback(2)
try:
    matcher.accept_bytes(b"x")
except TokenError as error:
    print(type(error).__name__, bool(error.message), error.hint)
for kind in (GrammarError, ModelError, RecordError, TokenError, UsageError):
    assert issubclass(kind, EdgegramError)
assert callable(attach)
