import json

from hypothesis import given, settings
from hypothesis import strategies as st

from edgegram.grounding.position import Position
from edgegram.grounding.values import leaves, value_at

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('a"\\,]}é', max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('k":', max_size=2), inner),
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(VALUES)
def test_each_scalar_starts_at_its_path(value):
    data, position, paths = json.dumps(value, ensure_ascii=False).encode(), Position(), []
    for byte in data + b', "more"':
        position.extend(bytes([byte]))
        if len(position.scalar) == 1 and not isinstance(value_at(value, position.path), dict):
            paths.append(position.path)
    assert paths == [path for path, _ in leaves(value)]
    assert position.is_done
    assert position.data == data
