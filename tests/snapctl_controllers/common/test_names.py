import pytest

from snapctl_controllers.common.names import is_namespace_name, is_object_name, valid_name


@pytest.mark.parametrize(
    ("name", "for_namespace", "for_object"),
    [
        ("a-1", True, True),
        ("a" * 63, True, True),
        ("a" * 64, False, True),
        ("a.b", False, True),
        ("a" * 253, False, True),
        *((name, False, False) for name in ("a" * 254, "", "A", "-a", "a-", "a..b", "a/b", "a\n")),
    ],
)
def test_names_are_judged_as_the_api_server_does(name, for_namespace, for_object):
    assert (is_namespace_name(name), is_object_name(name)) == (for_namespace, for_object)
    assert is_object_name(valid_name(name)) and (valid_name(name) == name) == for_object
