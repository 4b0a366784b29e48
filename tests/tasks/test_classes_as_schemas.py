import datetime
import pickle
from dataclasses import dataclass, field
from enum import Enum
from typing import Annotated, Literal, Optional, TypedDict

import pydantic
import pytest
import typing_extensions

from edgegram import Extractor, Grammar, RecordError
from edgegram.tasks.instances import instance_of


class Size(Enum):
    SMALL = "S"


@dataclass
class Person:
    name: Annotated[str, "the full name"]
    age: int


class Place(TypedDict):
    city: str


class Stay(typing_extensions.TypedDict):
    nights: typing_extensions.NotRequired[int]


class Model(pydantic.BaseModel):
    name: str
    age: int


@dataclass
class Order:
    who: Place | Person | Model
    when: datetime.datetime
    sizes: tuple[Size, ...]
    pair: tuple[float, Literal["a", "b"]]
    stays: dict[str, Stay]
    earlier: Optional["Order"] = None
    tags: set[str] = field(default_factory=set)


def test_every_type_comes_back_as_pydantic_would_read_it():
    text = (
        '{"who": {"name": "Ada", "age": 36}, "when": "2025-03-14T09:30:00.5Z", "sizes": ["S"], '
        '"pair": [1, "b"], "stays": {"x": {}, "y": {"nights": 2}}, "tags": ["t"]}'
    )
    nested = text[:-1] + f', "earlier": {text}}}'
    assert Grammar.from_schema(Order).matches(nested)
    assert not Grammar.from_schema(Order).matches(nested.replace('"S"', '"M"'))
    order = instance_of(Order, pydantic.TypeAdapter(dict).validate_json(nested)).earlier
    when = pydantic.TypeAdapter(datetime.datetime).validate_python("2025-03-14T09:30:00.5Z")
    stays = {"x": {}, "y": {"nights": 2}}
    assert order == Order(Person("Ada", 36), when, (Size.SMALL,), (1.0, "b"), stays, None, {"t"})


@pytest.mark.parametrize("kind", [Person, Model])
def test_parsed_is_an_instance_of_the_class_that_was_passed(kind, tuned_engine):
    text, ada = "Ada Lovelace, 36, lives in London", kind(name="Ada Lovelace", age=36)
    result = Extractor(kind, model=tuned_engine).extract(text)
    assert result.parsed == pickle.loads(pickle.dumps(result)).parsed == ada
    (many,) = Extractor(kind, model=tuned_engine, many=True).map([text])
    assert many.parsed == [each.parsed for each in many.split()] == [ada]


def test_a_typed_dict_is_a_schema(tuned_engine):
    assert Extractor(Place, model=tuned_engine).extract("We met in Oslo.").parsed == {
        "city": "Oslo"
    }


def test_a_class_that_refuses_its_value_fails_the_record():
    with pytest.raises(RecordError, match="no Model"):
        instance_of(Model, {"name": "Ada", "age": "old"})
