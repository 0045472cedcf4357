import pytest

from snapctl_controllers.archive.tenancy import Origin

UID = "0" * 36


@pytest.mark.parametrize("path", [f"a/../{UID}", f"../b/{UID}", f"a/b/c/{UID}", "a/b/", f"/b/{UID}", f"a/b/{UID}\n"])
def test_an_origin_is_three_plain_names(path):
    assert Origin.parse(path) is None
    assert Origin.parse(f"a/b.c/{UID}") == Origin("a", "b.c", UID)
