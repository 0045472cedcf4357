"""Carrying an edit of a partial copy over to the whole object."""

import pytest

from snapctl.webhooks.merging import carry_over

A, B = {"name": "a", "image": "x"}, {"name": "b", "image": "x"}
WHOLE_A, WHOLE_B = A | {"unseen": 1}, B | {"unseen": 2}
MOUNT, OTHER_MOUNT = {"name": "a", "mountPath": "/a"}, {"name": "b", "mountPath": "/b"}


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
        # A set, which the view sorts.
        (["b", "a"], ["a", "b"], ["a"], ["a"]),
        (["c", "a", "b"], ["a", "b", "c"], ["a", "b", "d"], ["d", "a", "b"]),
        # The copy is in another order, and its items have no key that we know.
        (
            [{"host": "z", "unseen": 1}, {"host": "a", "unseen": 2}],
            [{"host": "a"}, {"host": "z"}],
            [{"host": "a", "x": 1}, {"host": "z"}],
            [{"host": "z", "unseen": 1}, {"host": "a", "unseen": 2, "x": 1}],
        ),
        # An edit makes two items equal. They must not change places.
        (
            [{"pull": "Always", "n": 1}, {"pull": "Never", "n": 2}],
            [{"pull": "Always"}, {"pull": "Never"}],
            [{"pull": "Never"}, {"pull": "Never"}, {"new": 1}],
            [{"pull": "Never", "n": 1}, {"pull": "Never", "n": 2}, {"new": 1}],
        ),
        # Another mount takes the place of one, and does not inherit its subPath.
        ([MOUNT | {"subPath": "x"}], [MOUNT], [OTHER_MOUNT], [OTHER_MOUNT]),
        # One mount goes and one moves, and stays read-only.
        (
            [OTHER_MOUNT, MOUNT | {"readOnly": True}],
            [OTHER_MOUNT, MOUNT],
            [MOUNT | {"mountPath": "/c"}],
            [MOUNT | {"mountPath": "/c", "readOnly": True}],
        ),
        # A port gets a name, and another is put before it.
        (
            [{"containerPort": 53, "protocol": "UDP"}],
            [{"containerPort": 53}],
            [{"containerPort": 80}, {"containerPort": 53, "name": "dns"}],
            [{"containerPort": 80}, {"containerPort": 53, "protocol": "UDP", "name": "dns"}],
        ),
    ],
)
def test_only_the_edit_is_carried_over(whole, before, after, wanted):
    assert repr(carry_over(whole, before, after)) == repr(wanted)
