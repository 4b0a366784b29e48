"""Values at every depth get the nulls and the evidence of those at the top."""

import json

from edgegram import Sampling

ORDER = "From Acme (a@acme.org) to Bo Lin: 2 nails at 1.50, 2 bolts at 4.00"


def test_an_order_comes_out_whole_with_a_span_for_each_value(extract):
    parties = {
        "seller": {"name": "Acme", "email": "a@acme.org"},
        "buyer": {"name": "Bo Lin", "email": "bo@lin.org"},
    }
    lines = [{"item": "nails", "n": 2, "each": 1.5}, {"item": "bolts", "n": 2, "each": 4}]
    wishes = [json.dumps({key: value}) for key, value in {**parties, "lines": lines}.items()]
    wishes[-1] = wishes[-1].replace("1.5", "1.50").replace("4", "4.00")
    schema = "seller {name, email}, buyer {name, email}, lines {item, n int, each float}[]"
    result = extract(schema, ORDER, *wishes)
    assert result.value == {**parties, "buyer": {"name": "Bo Lin", "email": None}, "lines": lines}
    spans = [each.span for each in result.fields.values() if each.grounded]
    assert len(set(spans)) == 9
    assert result.fields["/buyer/email"].confidence > 0.5


def test_an_object_with_nothing_in_it_is_null(extract):
    result = extract("boss {name, city}", "It rains.", '{"boss": {"name": "Jo", "city": "Bern"}}')
    assert (result.value, list(result.fields)) == ({"boss": None}, ["/boss"])


def branch(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def test_a_union_picks_its_branch_for_each_item(extract):
    word, number = {"type": "string"}, {"type": "integer"}
    for tags in ([{}, {}], [{"kind": {"const": "mail"}}, {"kind": {"const": "wait"}}]):
        union = [branch(**tags[0], to=word), branch(**tags[1], days=number)]
        schema = {"type": "array", "items": {"anyOf": union}}
        kinds = [{key: tag["const"] for key, tag in each.items()} for each in tags]
        steps = [{**kinds[1], "days": 3}, {**kinds[0], "to": "Bo"}]
        assert extract(schema, "wait 3 days, then mail Bo", json.dumps(steps)).value == steps


def test_rules_across_fields_hold_after_rivals_are_settled(extract):
    schema = {
        "type": "object",
        "properties": {"a": {"type": "string"}, "b": {"type": "string"}},
        "dependentRequired": {"b": ["a"]},
    }
    wishes = '{"b": "Rome"}', '{"a": "Rome"}', '{"a": "Oslo"}'
    assert extract(schema, "to Rome", *wishes).value == {"a": "Rome"}


def test_a_list_that_the_budget_cuts_keeps_its_whole_items(extract):
    names = [{"name": name} for name in ("Ada", "Bob", "Cy", "Di", "Ed")]
    options = {"many": True, "sampling": Sampling(max_tokens=18)}
    result = extract("name!", "Ada Bob Cy Di Ed", json.dumps(names), **options)
    assert (result.finish, result.value[:2]) == ("budget", names[:2])
    assert result.usage[1] <= 18
