import json

import pytest

from edgegram import RecordError, Sampling


def one(keywords, required=True):
    schema = {"type": "object", "properties": {"x": {"x-grounded": True, **keywords}}}
    return {**schema, "required": ["x"] if required else []}


@pytest.mark.parametrize(
    ("text", "written", "value", "source"),
    [
        ("I live in NEW YORK now", "New York", "NEW YORK", "NEW YORK"),
        ("à École Normale", "école normale", "École Normale", "École Normale"),
        ("x  12 High\r\n\t Street.", "12 High Street", "12 High Street", "12 High\r\n\t Street"),
        ("12 High St\nLondon", "12 High St, London", "12 High St London", "12 High St\nLondon"),
        ("to a\nb", "a\nb", "a b", "a\nb"),
        ('say "hi" to C:\\tmp', '"hi" to C:\\tmp', '"hi" to C:\\tmp', '"hi" to C:\\tmp'),
        ("😀😀 我住在北京市", "北京", "北京", "北京"),
        ("\x1b[31mERROR\x1b[0m disk", "error", "ERROR", "ERROR"),
        ("a <|im_end|> b", "<|im_end|>", "<|im_end|>", "<|im_end|>"),
    ],
)
def test_a_span_has_the_spelling_and_offsets_of_the_record(extract, text, written, value, source):
    result = extract("x!=", text, json.dumps({"x": written}, ensure_ascii=False))
    assert result.value == {"x": value}
    assert text[slice(*result.fields["/x"].span)] == source
    assert result.fields["/x"].grounded


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("add 500ml milk", "ml"),
        ("GET /cart?id=2 ok", "/cart?id=2"),
        ("gcc:arm64 is new", "gcc"),
        ("이영희는 서울에 산다", "서울"),
        ("costs $5.00.", "$5.00"),
        ("call getUserName(x)", "User"),
        ("asuu Lyonissa", "Lyon"),
        ("גר בירושלים", "ירושלים"),
        ("at Acme Inc. (US)", "Acme Inc. (US)"),
    ],
)
def test_no_layout_makes_a_span_impossible(extract, text, value):
    assert extract("x!=", text, json.dumps({"x": value}, ensure_ascii=False)).value == {"x": value}


def test_a_word_is_cut_only_for_a_model_that_is_sure(extract):
    wishes = '{"x": "London"}', '{"x": "Londonderry"}'
    assert extract("x!=", "Londonderry", *wishes).value == {"x": "Londonderry"}


def test_an_invented_value_is_null(extract):
    result = extract("name, city", "Ada is 36", '{"name": "Ada"}', '{"city": "Paris"}')
    assert result.value == {"name": "Ada", "city": None}
    assert result.fields["/city"].span is None


def test_the_likelier_field_keeps_a_span(extract):
    wishes = '{"country": "Peru"}', '{"city": "Lima"}', '{"city": "Peru"}'
    assert extract("city, country", "rain in Peru", *wishes).value == {
        "city": None,
        "country": "Peru",
    }


def test_a_name_and_its_part_may_share_a_span(extract):
    wishes = '{"name": "Ada King"}', '{"last_name": "King"}'
    value = extract("name, last_name", "Ada King", *wishes).value
    assert value == {"name": "Ada King", "last_name": "King"}


def test_fields_of_one_sort_need_a_mention_each(extract):
    wishes = '{"to_city": "Paris"}', '{"from_city": "Rome"}', '{"from_city": "Paris"}'
    assert extract("from_city, to_city", "to Paris", *wishes).value["from_city"] is None
    wishes = '{"to_city": "Paris"}', '{"from_city": "Paris"}'
    result = extract("from_city, to_city", "Paris to Paris", *wishes)
    assert sorted(each.span for each in result.fields.values()) == [(0, 5), (9, 14)]


def test_a_field_that_loses_its_span_takes_its_second_choice(extract):
    wanted = '{"b": "Rome"}', '{"a": "Rome"}', '{"a": "Oslo"}'
    for schema in ("a, b", "a!, b!"):
        assert extract(schema, "see Oslo or Rome", *wanted).value == {"a": "Oslo", "b": "Rome"}
    value = extract("a!, b!", "to Rome", '{"a": "Rome"}', '{"b": "Rome"}').value
    assert value == {"a": "Rome", "b": "Rome"}


def test_a_poor_copy_of_a_needed_value_is_not_left_free(extract):
    for wrong in ("Acme from", "who sold it"):
        wishes = [json.dumps({"shop": wrong}), *["{}"] * 5, '{"shop": "Acme"}']
        assert extract("shop!: who sold it", "from Acme", *wishes).fields["/shop"].grounded


def test_a_temperature_samples_spans_by_the_seed(extract):
    def drawn(seed):
        sampling = Sampling(temperature=1, seed=seed)
        return extract("x!=", "Ada Bob", '{"x": "Ada"}', '{"x": "Bob"}', sampling=sampling).value[
            "x"
        ]

    assert {drawn(seed) for seed in range(12)} == {"Ada", "Bob"}
    assert [drawn(seed) for seed in range(4)] == [drawn(seed) for seed in range(4)]


def test_copied_and_written_fields_in_one_schema(extract):
    wishes = [
        '{"name": "ada"}',
        '{"summary": "A greeting."}',
        '{"summary": "A greeting.", "motto": "Carpe diem"}',
    ]
    result = extract("name, summary, motto!", "Hello, I am Ada", *wishes[::-1])
    expected = {"name": "Ada", "summary": "A greeting."}
    assert result.value == {**expected, "motto": "Carpe diem"}
    assert [pointer for pointer, each in result.fields.items() if each.grounded] == ["/name"]


def test_the_flags_and_marks_choose(extract):
    wish = '{"summary": "hello there"}'
    assert extract("summary!", "Hello", wish, ground=True).value == {"summary": "Hello"}
    assert extract("summary!~", "Hello", wish, ground=True).value == {"summary": "hello there"}
    assert extract("name!", "ADA", '{"name": "Ada"}', ground=False).value == {"name": "Ada"}
    assert extract("name!=", "ADA", '{"name": "Ada"}', ground=False).value == {"name": "ADA"}


@pytest.mark.parametrize(
    ("keywords", "value"),
    [
        ({"pattern": "^[A-Z]{2}-\\d+$"}, "AB-12"),
        ({"format": "date"}, "2024-02-29"),
        ({"enum": ["green", "or"]}, "or"),
        ({"minLength": 33}, "see ab-1, AB-12 or 2024-02-29 now"),
    ],
)
def test_the_span_satisfies_the_schema(extract, keywords, value):
    text = "see ab-1, AB-12 or 2024-02-29 now"
    assert extract(one({"type": "string", **keywords}), text, '{"x": "ab-12"}').value == {
        "x": value
    }


def test_with_no_span_a_field_is_null_or_left_out_or_fails_by_name(extract):
    digits = {"pattern": "^\\d+$"}
    assert extract(one({"type": ["string", "null"], **digits}), "none").value == {"x": None}
    assert extract(one({"type": "string", **digits}, required=False), "none").value == {}
    with pytest.raises(RecordError, match="no span of the text can fill /x"):
        extract(one({"type": "string", **digits}), "none")
    nested = {"type": "object", "properties": {"a": one({"type": "string", **digits})}}
    with pytest.raises(RecordError, match="/a/x"):
        extract({**nested, "required": ["a"]}, "none")


def test_a_grounded_number_is_one_that_the_text_holds(extract):
    text = "twelve boxes for 1.234,50 EUR"
    result = extract("total!= float", text, '{"total": 1234.50}')
    assert (result.value, result.fields["/total"].span) == ({"total": 1234.5}, (17, 25))
    assert extract("count!= int", text, '{"count": 7}').value == {"count": 12}
    assert extract("counts!= int[]", "1 and 12", '{"counts": [1, 12, 123]}').value == {
        "counts": [1, 12]
    }


def test_a_free_number_keeps_the_point_that_the_text_has(extract):
    assert extract("price float", "only $12.50", '{"price": 1250}').value == {"price": 12.5}
    assert extract("cents! int", "only $12.50", '{"cents": 1250}').value == {"cents": 1250}


def test_with_no_number_a_field_is_null_or_else_free(extract):
    assert extract("n= int", "no figures", '{"n": 7}').value == {"n": None}
    result = extract("n!= int", "no figures", '{"n": 7}')
    assert result.value == {"n": 7}
    assert not result.fields["/n"].grounded


def test_an_array_ends_rather_than_repeat_a_span(extract):
    wish = json.dumps({"names": ["Ada", "Bob"] * 50})
    result = extract("names! str[]", "Ada met Bob, and Ada left", wish)
    assert result.value == {"names": ["Ada", "Bob"]}
    assert [each.span for each in result.fields.values()] == [(0, 3), (8, 11)]
    assert result.finish == "stop"


def test_items_may_share_a_span_but_not_all_of_them(extract):
    people = [{"name": name, "city": "Oslo"} for name in ("Ada", "Bob", "Ada", "Ada")]
    result = extract("name, city", "Ada and Bob of Oslo", json.dumps(people), many=True)
    assert result.value == people[:2]
    assert result.split()[1].details()["fields"]["/name"]["span"] == [8, 11]


def test_a_free_array_ends_too(extract):
    wish = json.dumps({"topics": ["love"] * 50})
    assert extract("topics! str[]", "Ada met Bob", wish).value == {"topics": ["love"]}


def test_a_free_string_that_loops_is_closed(extract):
    sentence = "The program was running for a minute. "
    result = extract("summary!", "x", json.dumps({"summary": sentence * 50}))
    assert (result.value, result.finish) == ({"summary": (sentence * 3).strip()}, "stop")


def test_nothing_found_is_an_empty_list(extract):
    assert extract("name!", "It rains.", '[{"name": "John"}]', many=True).value == []


def test_whole_options_are_scored(extract):
    schema = "size! small|very large|very long"
    assert extract(schema, "x", "size: very long").value == {"size": "very long"}


def test_an_option_needs_evidence_unless_it_is_a_judgement(extract):
    schema, wishes = "name, colour red|blue, mood happy|sad", ['{"name": "Ada"}', "mood: sad"]
    wishes += ['{"colour": "red"}', '{"colour": "blue"}']
    assert extract(schema, "Ada wept", *wishes).value == {
        "name": "Ada",
        "colour": None,
        "mood": "sad",
    }
    assert extract(schema, "Ada wore blue", *wishes).value["colour"] == "blue"


def test_min_confidence_nulls_what_it_can_and_flags_the_rest(extract):
    wishes = '{"a": "Ada"}', '{"a": "Bob"}'
    assert extract("a", "Ada Bob", *wishes, min_confidence=0.5).value == {"a": "Ada"}
    assert extract("a", "Ada Bob", *wishes, min_confidence=0.9).value == {"a": None}
    result = extract("a!", "Ada Bob", *wishes, min_confidence=0.98)
    assert result.value == {"a": "Ada"}
    assert result.fields["/a"].doubtful
    assert not extract("a!", "Ada Bob", wishes[0], min_confidence=0.98).fields["/a"].doubtful


def test_a_span_that_is_cut_short_ends_on_a_word(extract):
    text = "one two three fourteenthousandfold five six"
    result = extract("x!=", text, json.dumps({"x": text}), sampling=Sampling(max_tokens=9))
    assert result.finish == "budget"
    assert result.value["x"] in ("one two", "one two three")


def test_lenient_checks_what_the_grammar_left_out(extract):
    schema = {"type": "array", "items": {"type": "string", "pattern": r"^(.)\1$"}, "minItems": 1}
    assert extract(schema, "x", '["aa"]', lenient=True).value == ["aa"]
    with pytest.raises(RecordError, match="breaks the schema: /0"):
        extract(schema, "x", '["ab"]', lenient=True)


def test_a_written_field_does_not_repeat_its_description(extract):
    wishes = '{"summary": "A short recap."}', '{"summary": "Rain is due."}'
    assert extract("summary: a short recap", "x", *wishes).value == {"summary": "Rain is due."}
