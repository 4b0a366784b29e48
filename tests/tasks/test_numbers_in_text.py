import pytest

from edgegram.text.numbers import find_numbers


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1,234.50", [1234.5]),
        ("1.234,50", [1234.5]),
        ("$12", [12]),
        ("1,234", [1234, 1.234]),
        ("0.125", [0.125]),
        ("12,34,567", [1234567]),
        ("1'000.5", [1000.5]),
        ("1 234,5", [1, 1234.5, 234.5]),
        ("it is .5", [0.5]),
        ("-5 and -$3", [-5, 5, -3, 3]),
        ("pages 3-5", [3, 5]),
        ("1,2,3", [1, 2, 3]),
        ("24.12.2020", [24, 12, 2020]),
        ("1.5 million", [1.5, 1500000]),
        ("٣٤ and ７", [34, 7]),
        ("twelve", [12]),
        ("Twenty-One", [21]),
        ("two hundred and five thousand", [205000]),
        ("a dozen", [12]),
        ("one and two", [1, 2]),
        ("ten one", [10, 1]),
        ("someone often", []),
        ("9" * 100, []),
    ],
)
def test_numbers_are_read_as_people_write_them(text, values):
    assert sorted(float(number.value) for number in find_numbers(text)) == sorted(values)


def test_a_number_has_its_span():
    text = "pay $1,234.50 for forty two"
    assert [text[slice(*number.span)] for number in find_numbers(text)] == ["1,234.50", "forty two"]
