import pytest

from snapctl import ApiError, UnreachableError, untyped


def versioned_crd(group, *versions):
    schema = {"openAPIV3Schema": {"type": "object"}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"gears.{group}"},
        "spec": {
            "group": group,
            "names": {"kind": "Gear", "plural": "gears"},
            "scope": "Cluster",
            "versions": [
                {"name": name, "served": True, "storage": name == versions[0], "schema": schema} for name in versions
            ],
        },
    }


async def test_discovery_gives_usable_kinds_without_subresources_and_filters_by_verb(cluster):
    client = cluster.client
    everything, listable = await client.discover(), await client.discover("", verbs=["list", "watch"])
    assert {untyped("v1", "Pod"), untyped("v1", "Binding"), untyped("apps/v1", "Deployment")} < set(everything)
    assert untyped("v1", "Node") in listable and untyped("v1", "Binding") not in listable
    assert not [kind for kind in everything if "/" in kind.plural] and {kind.group for kind in listable} == {""}
    assert await client.list(listable[listable.index(untyped("v1", "Namespace"))])


async def test_discovery_is_never_stale_and_puts_the_preferred_version_first(cluster):
    client, group = cluster.client, f"{cluster.namespace}.snapctl.io"
    assert await client.discover(group) == []
    definition = await client.create(versioned_crd(group, "v1beta1", "v1", "v2alpha1"))
    versions = ("v1", "v1beta1", "v2alpha1")
    expected = [untyped(f"{group}/{each}", "Gear", plural="gears", namespaced=False) for each in versions]

    async def serves(kinds):
        return await client.discover(group) == kinds

    await cluster.eventually(lambda: serves(expected))
    assert [kind for kind in await client.discover() if kind.group == group] == expected
    await client.delete(definition)
    await cluster.eventually(lambda: serves([]))


@pytest.mark.parametrize("error", [ApiError, UnreachableError])
async def test_a_group_whose_discovery_fails_is_named_and_holds_up_no_other(cluster, error):
    def broken(request):
        return request.path.startswith("/apis/batch/")

    relay = await cluster.relay()
    relay.fail(503, when=broken) if error is ApiError else relay.drop_reply(when=broken)
    client = await cluster.connect(via=relay)
    assert await client.discover("apps")
    assert [request.path for request in relay.requests] == ["/apis/apps", "/apis/apps/v1"]
    for group in ("batch", None):
        with pytest.raises(error, match="batch/v1"):
            await client.discover(group)


@pytest.mark.parametrize(("arguments", "fix"), [({"group": "apps/v1"}, "leave out"), ({"verbs": "list"}, "a list")])
async def test_a_wrong_argument_does_not_pass_for_an_empty_group(cluster, arguments, fix):
    with pytest.raises((TypeError, ValueError), match=fix):
        await cluster.client.discover(**arguments)
