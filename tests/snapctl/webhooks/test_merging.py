"""Carrying an edit of a partial copy over to the whole object."""

import pytest

from snapctl.webhooks.merging import carry_over

A, B = {"name": "a", "image": "x"}, {"name": "b", "image": "x"}
WHOLE_A, WHOLE_B = A | {"unseen": 1}, B | {"unseen": 2}


@pytest.mark.parametrize(
    ("whole", "before", "after", "wanted"),
    [
        ({"a": 1}, {"a": 1, "default": 2}, {"a": 3, "default": 2}, {"a": 3}),
        ({}, {"p": {"default": 1}}, {"p": {"default": 1, "new": 2}}, {"p": {"new": 2}}),
        ({"p": {"unseen": 1}}, {}, {"p": {"new": 2}}, {"p": {"unseen": 1, "new": 2}}),
        ({"a": 1}, {"a": 1}, {"a": True}, {"a": True}),
        ([WHOLE_A, WHOLE_B], [A, B], [B, A], [WHOLE_B, WHOLE_A]),
        ([WHOLE_A, WHOLE_B], [A, B], [B | {"image": "y"}], [WHOLE_B | {"image": "y"}]),
        ([WHOLE_A], [A], [A | {"name": "renamed"}], [WHOLE_A | {"name": "renamed"}]),
        ([WHOLE_A], [A], [{"name": "other", "image": "y"}], [{"name": "other", "image": "y"}]),
        ([{"n": 1}, {"n": 2}], [{}, {}], [{"x": 1}, {}], [{"n": 1, "x": 1}, {"n": 2}]),
        (
            [{"n": 1}, {"n": 2}],
            [{}, {}],
            [{"x": 1}, {"x": 1}, {"new": 1}],
            [{"n": 1, "x": 1}, {"n": 2, "x": 1}, {"new": 1}],
        ),
        ([{"n": 1, "i": 1}], [{"i": 1}], [{"i": 2}, {"i": 3}], [{"n": 1, "i": 2}, {"i": 3}]),
        ([WHOLE_A, WHOLE_B], [B], [B | {"image": "y"}], [WHOLE_A, WHOLE_B | {"image": "y"}]),
    ],
)
def test_only_the_edit_is_carried_over(whole, before, after, wanted):
    assert repr(carry_over(whole, before, after)) == repr(wanted)
