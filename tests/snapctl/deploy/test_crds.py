from itertools import permutations

import pytest

from snapctl import ConfigError, Controller, Model, Permission, Resource, Watch, crd
from snapctl.deploy.crds import crds_of
from tests.snapctl.support import Passes

SITE = {"api_version": "example.com/v1", "kind": "Site", "plural": "sites"}


class Host(Model):
    """Only a part."""

    host: str


class Whole(Host):
    """All of it."""

    port: int = 80


class Site(Resource, **SITE):
    spec: Whole


class PartialSite(Resource, **SITE):
    spec: Host


class OtherFields(Resource, **SITE):
    owner: str = ""


class OldSite(Resource, **{**SITE, "api_version": "example.com/v1alpha1"}):
    spec: Whole


class OtherPlural(Resource, **{**SITE, "plural": "websites"}):
    spec: Whole


class Monitor(Resource, api_version="monitoring.example.org/v1", plural="monitors"):
    pass


class Alert(Resource, api_version="monitoring.example.org/v1", plural="alerts"):
    pass


class Theme(Resource, api_version="example.com/v1", plural="themes"):
    pass


def reconciling(kind, **options):
    return Controller(kind, Passes(), **options)


def test_a_partial_class_never_replaces_the_whole_one():
    for first, second in permutations([Site, PartialSite]):
        assert crds_of([reconciling(first), reconciling(second)]) == [crd(Site)]
        assert crds_of([reconciling(first, reads=[second])]) == crds_of([reconciling(first), second]) == [crd(Site)]


@pytest.mark.parametrize("other", [OtherFields, OldSite, OtherPlural])
def test_two_classes_of_one_kind_that_disagree_are_both_named(other):
    with pytest.raises(ConfigError, match=rf"\.Site .* and .*\.{other.__name__} .*view=True"):
        crds_of([reconciling(Site), reconciling(other)])


def test_an_optional_kind_of_another_group_gets_no_crd():
    optional = [Watch(Monitor, optional=True), Watch(Theme, optional=True)]
    controllers = [reconciling(Site, reads=optional, permissions=[Permission("*.*", ["get"])]), reconciling(Alert)]
    assert crds_of(controllers) == [crd(Alert), crd(Site), crd(Theme)]
    assert crd(Monitor) in crds_of([*controllers, reconciling(Theme, reads=[Monitor])])
