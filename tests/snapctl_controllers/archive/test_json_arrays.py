import io
import json
import tracemalloc
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snapctl_controllers.archive import json_arrays


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.dictionaries(st.text(max_size=4), st.text() | st.integers(), max_size=3), max_size=4),
    st.sampled_from([None, 1]),
    st.integers(1, 9),
)
def test_an_array_reads_back_however_it_is_cut_into_chunks(elements, indent, chunk):
    text = json.dumps(elements, indent=indent, ensure_ascii=False).encode()
    with patch.object(json_arrays, "_CHUNK_BYTES", chunk):
        assert list(json_arrays.decode(io.BytesIO(text))) == elements
        with pytest.raises(ValueError):
            list(json_arrays.decode(io.BytesIO(text[:-1])))


@pytest.mark.parametrize("text", [b"", b"{}", b"[1]", b"[{}{}]", b"[{},]", b"[]x", b"[\xff]", b'[{"a":' + b"[" * 99999])
def test_a_damaged_array_is_refused(text):
    with pytest.raises(ValueError):
        list(json_arrays.decode(io.BytesIO(text)))


def test_a_long_array_takes_little_memory():
    file = io.BytesIO(json.dumps([{"x": "x" * 2000}] * 10_000).encode())
    tracemalloc.start()
    try:
        assert sum(1 for _ in json_arrays.decode(file)) == 10_000
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()
