"""Today's names, flags, fields and Leases include the release's."""

import pytest

from snapctl import Column, Kind, Resource, cel, crd
from tests.release import listings, surface


def test_each_listing_is_contained_in_todays(release):
    today = surface.measure(release / "examples")
    released = {section: listings.read(release / f"{section}.json") for section in surface.SECTIONS}
    assert all(released.values())
    found = [f"{each}: {text}" for each in surface.SECTIONS for text in listings.breaks(released[each], today[each])]
    assert not found, "\n".join(["these break programs that were written against the release:", *found])


@pytest.mark.parametrize("view", [False, True])
def test_a_resource_takes_each_released_class_keyword(view):
    """No signature shows them, so the listing cannot."""

    class Renamed(
        Resource,
        api_version="things.k8s.io/v1",
        kind="Thing",
        plural="things",
        namespaced=False,
        short_names=["th"],
        columns=[Column("Size", ".size", "integer")],
        rules=[cel("self.size > 0", "give a size")],
        api_approved="unapproved",
        view=view,
    ):
        size: int

    kind = Kind.of(Renamed)
    assert (kind.api_version, kind.name, kind.plural, kind.namespaced) == ("things.k8s.io/v1", "Thing", "things", False)
    if not view:
        definition = crd(Renamed)
        (version,) = definition["spec"]["versions"]
        assert definition["metadata"]["annotations"]["api-approved.kubernetes.io"] == "unapproved"
        assert definition["spec"]["names"]["shortNames"] == ["th"]
        assert version["additionalPrinterColumns"][0]["jsonPath"] == ".size"
        assert version["schema"]["openAPIV3Schema"]["x-kubernetes-validations"][0]["rule"] == "self.size > 0"
