"""The default model of `extract` and `call`, on one model-written request of each everyday kind."""

import pytest

from edgegram import Extractor, ToolCaller


@pytest.mark.parametrize(
    ("schema", "text", "wanted"),
    [
        (
            "amount number, unit, food",
            "400ml coconut milk",
            {"amount": 400, "unit": "ml", "food": "coconut milk"},
        ),
        (
            "name, phone, city",
            "Name: Ines Duarte\nPhone: N/A\nCity: Porto",
            {"name": "Ines Duarte", "phone": None, "city": "Porto"},
        ),
        (
            "customer, order_id, items str[]",
            "It rained all day, so we stayed in.",
            {"customer": None, "order_id": None, "items": []},
        ),
        (
            "price number, currency USD|EUR|GBP",
            "The lamp costs £35.",
            {"price": 35, "currency": "GBP"},
        ),
        (
            "payer, amount number, currency USD|EUR|GBP",
            "Tom paid $80.",
            {"payer": "Tom", "amount": 80, "currency": "USD"},
        ),
        (
            "buyer {name, city}, lines {item, quantity int}[]",
            "Order from Mira Holt, Leeds: 3 candles and 12 napkins.",
            {
                "buyer": {"name": "Mira Holt", "city": "Leeds"},
                "lines": [{"item": "candles", "quantity": 3}, {"item": "napkins", "quantity": 12}],
            },
        ),
        ("people str[]", "王芳和李明昨天去了上海。", {"people": ["王芳", "李明"]}),
    ],
)
def test_it_extracts(tuned_engine, schema, text, wanted):
    assert Extractor(schema, model=tuned_engine).extract(text).value == wanted


def test_it_calls_for_a_request_and_not_for_small_talk(tuned_engine):
    def snooze(minutes: int, reason: str | None = None):
        """Silence all notifications for a while."""

    caller = ToolCaller([snooze], model=tuned_engine, tool_choice="auto")
    call = caller.call("Silence my notifications for 3 hours").value
    assert call == {"name": "snooze", "arguments": {"minutes": 180}}
    assert caller.call("Nice to meet you!").value is None
