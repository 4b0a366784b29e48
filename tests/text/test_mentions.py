import pytest

from edgegram.text.mentions import Mentions


@pytest.mark.parametrize(
    ("text", "code", "signs"),
    [
        ("rent is $900, or US$ 30 a day", "USD", ["$", "US$"]),
        ("A$40 or R$ 12", "USD", []),
        ("12 € und 3 £", "eur", ["€"]),
        ("12 €", "GBP", []),
        ("$5", "dollar store", []),
    ],
)
def test_a_sign_names_its_own_currency(text, code, signs):
    assert [text[start:end] for start, end in Mentions(text).of_currency(code)] == signs
