import json

import pytest

from edgegram import Evidence, RecordError, Result, UsageError, evaluate


class Canned:
    def __init__(self, *results):
        self.results = results

    def load(self):
        pass

    def map(self, records):
        return (result for _, result in zip(records, self.results, strict=True))


def rows(*outputs):
    return [{"input": f"text {index}", "output": output} for index, output in enumerate(outputs)]


def test_scores_follow_the_definition():
    labelled = rows({"a": "New York", "b": None}, {"a": "x", "b": 1.5}, {"a": "y", "b": 2})
    task = Canned(
        Result({"a": "new-york"}),
        Result({"a": "z", "b": 15}, {"/a": Evidence(None, 0.2), "/b": Evidence(None, 0.9)}),
        Result(error=RecordError("failed")),
    )
    report = evaluate(task, labelled)
    assert (report.fields["a"].precision, report.fields["a"].recall) == (1 / 2, 1 / 3)
    assert (report.overall.f1, report.overall.support) == (2 / 8, 5)
    assert (report.exact, report.valid) == (1 / 3, 2 / 3)
    worst = [(miss.record, miss.field, miss.expected, miss.got) for miss in report.misses]
    assert worst == [(2, "b", 1.5, 15), (2, "a", "x", "z"), (3, "a", "y", None), (3, "b", 2, None)]
    assert json.loads(json.dumps(report.to_json()))["overall"]["f1"] == 0.25


def test_arrays_are_compared_in_any_order_and_false_is_a_value():
    labelled = rows({"items": [{"name": "a"}, {"name": "b"}], "ok": False})
    report = evaluate(Canned(Result({"items": [{"name": "b"}, {"name": "b"}], "ok": 0})), labelled)
    assert (report.fields["items.name"].f1, report.fields["ok"].f1) == (0.5, 0)


@pytest.mark.parametrize("labelled", [[], [{"input": 1, "output": {}}]])
def test_unusable_rows_are_refused(labelled):
    with pytest.raises(UsageError):
        evaluate(Canned(), labelled)
