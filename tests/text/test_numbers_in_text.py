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


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("3/4 cup, 1/3 tsp", [0.75, 0.333]),
        ("⅝ in or 2½ in or 2 1/4 in", [0.625, 2.5, 2.25]),
        ("rated 4/5; 120/80; 1/2/2020", [4, 0.8, 5, 120, 80, 1, 2, 2020]),
        ("7.5k users, $3M, 4 bn", [7500, 3000000, 4000000000]),
        ("ran 5m", [5, 5000000]),
        ("3万円", [30000]),
        ("7 310,25 €", [7310.25]),
        ("15 000 visitors", [15000]),
        ("status 404 153", [404153, 404, 153]),
        ("Net (1,200.50)", [-1200.5]),
        ("Refund: ($8.00)", [-8]),
        ("Ada (36)", [36]),
        ("change -$1.5k", [-1500]),
        ("1,234 and 1.234", [1234, 1.234]),
        ("Der Preis ist 1.234 EUR", [1234]),
        ("1,234 kg at 2,50", [1.234, 2.5]),
        ("400g", [400]),
        ("two and a half cups, half a lime", [2.5, 0.5]),
    ],
)
def test_what_the_text_means(text, meant):
    assert sorted({float(number.best.value) for number in find_numbers(text)}) == sorted(set(meant))


def test_a_number_has_its_span():
    text = "pay $1,234.50 for forty two"
    assert [text[slice(*number.span)] for number in find_numbers(text)] == ["1,234.50", "forty two"]
