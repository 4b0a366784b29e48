"""References, digits and dates reach a client as they do a caller of the library."""

import json
from contextlib import closing
from decimal import Decimal

import pytest

from tests.schema.referring_schemas import WAYS, referring_schema, validate

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", range(len(WAYS)))
def test_references_hold_on_every_route(tiny, seed):
    schema, wild = referring_schema(seed), {"temperature": 2, "seed": seed, "max_tokens": 120}
    validate(json.loads(tiny.say(json_schema=schema, **wild)), schema)
    reply = tiny.ask("/v1/extract", {"input": "a 1", "schema": schema, "many": True, **wild})
    for thing in reply.json["value"]:
        validate(thing, schema)
    tools = [{"type": "function", "function": {"name": "f", "parameters": schema}}]
    message = tiny.chat(tools=tools, tool_choice="required", **wild).json["choices"][0]["message"]
    validate(json.loads(message["tool_calls"][0]["function"]["arguments"]), schema)


def test_a_number_keeps_its_digits(tiny):
    body = b'{"input": "x", "schema": {"const": 1e400}}'
    with closing(tiny.send("/v1/extract", body)) as connection:
        assert json.load(connection.getresponse(), parse_float=Decimal)["value"] == Decimal("1e400")


def test_the_options_for_dates(tiny):
    def day(text, **options):
        return tiny.ask("/v1/extract", {"input": text, "schema": "day! date", **options}).json

    assert day("tomorrow", today="2024-02-28")["value"] == {"day": "2024-02-29"}
    assert day("01/02/2024", date_order="dmy")["value"] == {"day": "2024-02-01"}
    assert day("x", today="soon")["error"]["param"] == "today"
    assert day("x", date_order="DYM")["error"]["param"] == "date_order"
