import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snapctl import printable


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("naïve 日本", "naïve 日本"),
        ("a\n\x1b[2J\x9b", r"a\n\x1b[2J\x9b"),
        ("a\u202eb\u2066\u2028", r"a\u202eb\u2066\u2028"),
    ],
)
def test_only_what_cannot_be_printed_is_escaped(text, shown):
    assert printable(text) == shown


@settings(derandomize=True)
@given(st.text(st.characters()))
def test_any_text_becomes_printable(text):
    assert printable(text).isprintable()
