"""Certificates and registration: made, shared, repaired and rotated with no failed request."""

import asyncio
import base64
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from cryptography import x509

from snapctl import (
    ApiError,
    ConfigError,
    Controller,
    DeniedError,
    ForbiddenError,
    LeaderElection,
    Validate,
    WebhookServer,
    untyped,
)
from snapctl.webhooks.certificates import TIME_TO_SWITCH, Certificates
from snapctl.webhooks.configurations import VALIDATING, entry_of
from tests.snapctl.support import Note, Passes, Widget, widget, written

SECRET, LEASE = untyped("v1", "Secret"), untyped("coordination.k8s.io/v1", "Lease")
NAME = "widget-webhook"


async def check(obj, review):
    if obj.spec.size > 5:
        raise DeniedError("too large")


HOOK = Validate(Widget, check)


async def configuration(cluster):
    return await cluster.client.find(VALIDATING, f"widget.{cluster.namespace}") or {}


async def trusted(cluster):
    entries = (await configuration(cluster)).get("webhooks") or [{"clientConfig": {}}]
    return base64.b64decode(entries[0]["clientConfig"].get("caBundle", ""))


async def stored(cluster):
    data = (await cluster.client.find(SECRET, NAME) or {}).get("data", {})
    return Certificates.of_files({name: base64.b64decode(value) for name, value in data.items()})


@asynccontextmanager
async def writing(cluster):
    """Writes go on in the block, and any failure is raised."""

    async def write():
        for number in count():
            await cluster.client.create(widget(f"n{number}"), dry_run=True)
            await asyncio.sleep(0.01)

    async with asyncio.TaskGroup() as tasks:
        writer = tasks.create_task(write())
        yield
        writer.cancel()


async def server_has_caught_up(cluster):
    """Wait until the API server uses the configurations as they are now. It takes their changes in order."""
    (entry,) = (await configuration(cluster))["webhooks"]
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}
    marker = entry | {"name": "marker.example.com", "rules": [rule], "matchConditions": []}
    marker["clientConfig"] = entry["clientConfig"] | {"url": entry["clientConfig"]["url"] + "-absent"}
    head = {"apiVersion": VALIDATING.api_version, "kind": VALIDATING.name}
    marker = await cluster.client.create(head | {"metadata": {"name": cluster.namespace}, "webhooks": [marker]})

    async def is_in_force():
        try:
            await cluster.client.create(
                {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}, dry_run=True
            )
        except ApiError as error:
            return "marker.example.com" in str(error)

    await cluster.eventually(is_in_force)
    await cluster.client.delete(marker)


async def rotates(cluster, before):
    async def trusts(count):
        found = await stored(cluster)
        return found and found.bundle == await trusted(cluster) and found.bundle.count(b"BEGIN") == count and found

    async def goes_on(step, done):
        cluster.clock.advance(step)
        return await done()

    async def has_switched():
        return (await stored(cluster)).ca != before.ca

    assert (await cluster.eventually(lambda: trusts(2))).certificate == before.certificate
    await server_has_caught_up(cluster)  # it gets no time for that once the clock jumps
    await cluster.eventually(lambda: goes_on(TIME_TO_SWITCH, has_switched))
    await asyncio.sleep(0.3)
    assert (await stored(cluster)).previous_ca == before.ca  # its time counts from the switch, however late that is
    after = await cluster.eventually(lambda: goes_on(TIME_TO_SWITCH / 2, lambda: trusts(1)))
    assert before.ca not in after.bundle


@pytest.mark.parametrize("cause", ["annotation", "deleted Secret"])
async def test_two_replicas_share_a_ca_and_rotate_it_with_no_failed_request(cluster, cause):
    async with cluster.running(HOOK, rbac=True), cluster.running(HOOK, rbac=True), writing(cluster):
        before, secret = await stored(cluster), await cluster.client.get(SECRET, NAME)
        if cause == "annotation":
            await cluster.client.patch(secret, {"metadata": {"annotations": {"snapctl.io/rotate": "now"}}})
        else:
            await cluster.client.delete(secret)
        await rotates(cluster, before)
        await asyncio.sleep(0.3)
        with pytest.raises(ForbiddenError, match="too large"):
            await cluster.client.create(widget("a", size=6))


async def test_a_registration_is_repaired_and_otherwise_left_alone(cluster):
    relay = await cluster.relay()
    async with cluster.running(HOOK, client=await cluster.connect(via=relay)):
        wanted = (await configuration(cluster))["webhooks"]

        async def is_whole():
            return (await configuration(cluster)).get("webhooks") == wanted

        for step in ({"path": "/webhooks/0/clientConfig/caBundle"}, {"path": "/webhooks/0/rules"}):
            await cluster.client.patch(await configuration(cluster), [{"op": "remove", **step}])
            await cluster.eventually(is_whole)
        await cluster.client.delete(await configuration(cluster))
        await cluster.eventually(lambda: cluster.clock.advance(10) or is_whole())
        async with cluster.running(HOOK, client=await cluster.connect(via=relay)):
            await asyncio.sleep(1.2)
    assert (len(written(relay, VALIDATING.plural)), len(written(relay, "secrets"))) == (4, 1)


async def test_a_new_version_registers_its_webhooks_only_once_it_leads(cluster):
    election = LeaderElection("lock", namespace=cluster.namespace, retry_period=0.2)
    old, new = (
        Controller(Widget, Passes(), webhooks=[HOOK, *more]) for more in ([], [Validate(Widget, check, name="b")])
    )

    async def has(count):
        return len((await configuration(cluster))["webhooks"]) == count

    async with cluster.running(old, election=election) as leader:
        await cluster.eventually(lambda: leader.is_leader)
        async with cluster.running(new, election=election):
            assert await has(1)
            leader.stop()
            await cluster.eventually(lambda: has(2))


async def test_a_strangers_secret_is_not_overwritten(cluster):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": NAME}, "data": {"tls.crt": "AAAA"}}
    await cluster.client.create(secret)
    with pytest.raises(ConfigError, match="did not make"):
        async with cluster.running(HOOK):
            pass


async def test_a_webhook_that_refuses_every_secret_and_lease_does_not_lock_itself_out(cluster):
    async def refuse(obj, review):
        raise DeniedError("no")

    controller = Controller(Widget, Passes(), webhooks=[Validate(SECRET, refuse), Validate(LEASE, refuse)])
    election = LeaderElection("lock", namespace=cluster.namespace)
    async with cluster.running(controller, election=election):
        secret = await cluster.client.get(SECRET, NAME)
        await cluster.client.patch(secret, {"metadata": {"labels": {"a": "b"}}})
        await cluster.client.patch(await cluster.wait_for(LEASE, "lock"), {"metadata": {"labels": {"a": "b"}}})
        with pytest.raises(ForbiddenError):
            await cluster.client.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"generateName": "a"}})


@pytest.mark.parametrize(("kind", "excluded"), [(Note, ["kube-node-lease", "kube-system", "ops"]), (Widget, None)])
def test_behind_a_service_kubernetes_own_kinds_are_not_reviewed_in_its_own_namespace(kind, excluded):
    selector = entry_of(Validate(kind, check), WebhookServer("a", namespace="ops"), ())["namespaceSelector"]
    assert next((each["values"] for each in selector.get("matchExpressions", ())), None) == excluded


def test_over_the_years_a_trusted_and_valid_certificate_is_always_served():
    now, hosts = datetime.now(UTC), ["a.b.svc"]
    present, authorities = Certificates.new(hosts, now), set()
    for _ in range(20 * 12):
        now += timedelta(days=30)
        before, present = present, present.advanced(hosts, now, timedelta(days=30))
        assert present.ca in before.bundle and before.ca in present.bundle
        assert all(
            x509.load_pem_x509_certificate(each).not_valid_after_utc > now for each in (present.ca, present.certificate)
        )
        authorities.add(present.ca)
    assert len(authorities) == 3
    waiting = present.with_next_ca(now)
    assert waiting.advanced(hosts, now, None).ca == present.ca  # never before the bundle is published
