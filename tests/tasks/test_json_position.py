import json

from hypothesis import given, settings
from hypothesis import strategies as st

from edgegram.grounding.position import Position
from edgegram.grounding.values import leaves

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('a"\\,]}é', max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('k":', max_size=2), inner),
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(VALUES)
def test_each_scalar_starts_at_its_path(value):
    data, position, paths = json.dumps(value, ensure_ascii=False).encode(), Position(("base",)), []
    for byte in data + b', "more"':
        if not position.is_done and position.starts_value(byte) and byte not in b"[{":
            paths.append(position.path)
        position.take(byte)
    assert paths == [path for path, _ in leaves(value, ("base",))]
    assert position.is_done
    assert position.data == data
