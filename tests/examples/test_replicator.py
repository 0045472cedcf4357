import pytest
from kubernetes.client import V1ConfigMap

from examples.replicator import ACCEPT_FROM, SHAREABLE, Namespace, Secret, SecretShare, SecretShareSpec, controller
from snapctl import ForbiddenError, ObjectMeta
from tests.examples.deployed import OWN, READ, deployed, new_namespace, rights

FIRST, SECOND = {"password": "Zmlyc3Q="}, {"token": "AP8A"}


def secret(data=FIRST, type="Opaque", **metadata):
    return Secret(metadata=ObjectMeta(name="login", **metadata), type=type, data=data)


def share(**labels):
    return SecretShare(metadata=ObjectMeta(name="login"), spec=SecretShareSpec(namespace_labels=labels))


async def accepting(cluster, suffix, **labels):
    consent = {ACCEPT_FROM: f"elsewhere, {cluster.namespace},"}
    return await new_namespace(cluster, suffix, labels=labels, annotations=consent)


async def reported(cluster, reason, copies):
    def matches(it):
        return (it.status.conditions[0].reason, it.status.copies) == (reason, copies)

    return await cluster.wait_for(SecretShare, "login", matches)


async def test_copies_follow_their_source_under_the_printed_rbac_and_it_can_do_no_more(cluster):
    chosen = await accepting(cluster, "chosen", tier="web")
    unchosen = await accepting(cluster, "unchosen", tier="db")
    unwilling = await new_namespace(cluster, "unwilling", labels={"tier": "web"})
    async with deployed(cluster, "replicator:controller", controller) as replicator:
        source = await cluster.client.create(secret(labels=SHAREABLE))
        offer = await cluster.client.create(share(tier="web"))
        await reported(cluster, "Copied", 1)
        assert (await cluster.client.get(Secret, "login", chosen)).data == FIRST
        assert [await cluster.client.find(Secret, "login", each) for each in (unchosen, unwilling)] == [None, None]

        late = await accepting(cluster, "late", tier="web")
        await cluster.client.patch(source, {"data": {"password": None, **SECOND}})
        for namespace in (chosen, late):
            copy = await cluster.wait_for(Secret, "login", lambda it: it.data == SECOND, namespace=namespace)
        await cluster.client.patch(copy, {"data": {"token": "ZWRpdGVk"}})
        await cluster.wait_for(Secret, "login", lambda it: it.data == SECOND, namespace=late)

        withdrawal = {"metadata": {"annotations": {ACCEPT_FROM: None}}}
        await cluster.client.patch(await cluster.client.get(Namespace, late), withdrawal)
        await cluster.wait_gone(Secret, "login", namespace=late)

        assert await rights(replicator.client, unwilling) == {
            "secretshares": READ | {"patch"},
            "secretshares/status": {"patch"},
            "secrets": OWN,
            "namespaces": READ,
            "events": {"create", "patch"},
        }
        with pytest.raises(ForbiddenError):
            await replicator.client.patch(await cluster.client.get(Namespace, unwilling), withdrawal)
        with pytest.raises(ForbiddenError):
            await replicator.client.list(V1ConfigMap)

        await cluster.client.delete(offer)
        await cluster.wait_gone(SecretShare, "login")
        assert await cluster.client.find(Secret, "login", chosen) is None
        assert (await cluster.client.get(Secret, "login")).data == SECOND


async def test_a_secret_is_shared_only_while_it_has_the_label(cluster):
    await cluster.install(controller)
    receiver = await accepting(cluster, "receiver")
    source = await cluster.client.create(secret())
    async with cluster.running(controller, namespaces=[cluster.namespace, receiver]):
        await cluster.client.create(share())
        await reported(cluster, "NotShareable", 0)
        assert await cluster.client.find(Secret, "login", receiver) is None

        await cluster.client.patch(source, {"metadata": {"labels": SHAREABLE}})
        await reported(cluster, "Copied", 1)
        await cluster.client.patch(source, {"metadata": {"labels": None}})
        await reported(cluster, "NotShareable", 0)
        assert await cluster.client.find(Secret, "login", receiver) is None


async def test_a_taken_name_is_not_overwritten_and_holds_up_no_other_namespace(cluster):
    await cluster.install(controller)
    taken, free = await accepting(cluster, "a"), await accepting(cluster, "b")
    strangers = await cluster.client.create(secret(SECOND, namespace=taken))
    await cluster.client.create(secret(labels=SHAREABLE))
    async with cluster.running(controller, namespaces=[cluster.namespace, taken, free]):
        await cluster.client.create(share())
        await reported(cluster, "Refused", 1)
        assert await cluster.client.get(Secret, "login", taken) == strangers
        assert (await cluster.client.get(Secret, "login", free)).data == FIRST

        await cluster.client.delete(strangers)
        cluster.clock.advance(60)
        await reported(cluster, "Copied", 2)


async def test_a_source_of_another_type_replaces_the_copies(cluster):
    await cluster.install(controller)
    receiver = await accepting(cluster, "receiver")
    source = await cluster.client.create(secret(labels=SHAREABLE))
    await cluster.client.create(share())
    async with cluster.running(controller, namespaces=[cluster.namespace, receiver]):
        await reported(cluster, "Copied", 1)

    await cluster.client.delete(source)
    await cluster.client.create(secret(type="kubernetes.io/basic-auth", labels=SHAREABLE))
    async with cluster.running(controller, namespaces=[cluster.namespace, receiver]):
        await cluster.wait_for(Secret, "login", lambda it: it.type == "kubernetes.io/basic-auth", namespace=receiver)
