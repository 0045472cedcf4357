"""`Validate` and `Mutate`, behind the real API server."""

import asyncio
import base64
import json
import re
import ssl
from collections.abc import Sequence
from contextlib import suppress
from random import Random

import aiohttp
import pytest
from kubernetes.client import V1ConfigMap, V1Secret
from msgspec.structs import replace
from structlog.testing import capture_logs

from snapctl import (
    ApiError,
    ConfigError,
    Controller,
    DeniedError,
    ForbiddenError,
    Manager,
    Model,
    Mutate,
    Permission,
    Resource,
    Validate,
    from_json,
    metadata_only,
    to_json,
    untyped,
)
from tests.examples.deployed import kubectl
from tests.snapctl.support import FINALIZER, Note, Passes, Widget, metric, note, widget

CONFIG = untyped("v1", "ConfigMap")


async def allow(obj, review):
    pass


async def test_a_validator_sees_the_request_and_its_refusal_and_warnings_reach_the_user(cluster):
    seen = []

    async def check(obj, review):
        limit = int((await review.client.get(Note, "limits")).data["size"])
        seen.append((review.operation, review.old and review.old.spec.size, review.user.username, review.dry_run))
        review.warn("mind\nthe size")
        if obj.spec.size > limit or review.operation == "DELETE":
            raise DeniedError(f"at most {limit}")

    await cluster.client.create(note("limits", {"size": "5"}))
    hook = Validate(Widget, check, operations=["CREATE", "UPDATE", "DELETE"], permissions=[Permission(Note, ["get"])])
    async with cluster.running(hook, strict=True, rbac=True) as manager:
        with capture_logs() as logs:
            await cluster.client.create(widget("a"), dry_run=True)
        obj = await cluster.client.create(widget("a", size=2))
        for write in (cluster.client.patch(obj, {"spec": {"size": 6}}), cluster.client.delete(obj)):
            with pytest.raises(ForbiddenError, match="denied the request: at most 5"):
                await write
        assert metric(manager, "controller_runtime_webhook_requests_total", code="200") == 4
    wanted = [("CREATE", None, True), ("CREATE", None, False), ("UPDATE", 2, False), ("DELETE", 2, False)]
    assert seen == [(operation, old, "admin", dry_run) for operation, old, dry_run in wanted]
    assert "mind the size" in str(logs)
    await cluster.client.delete(obj)  # no webhook is left behind


async def test_an_object_that_was_invalid_before_can_be_rewritten_unchanged_and_deleted(cluster):
    async def refuse(obj, review):
        raise DeniedError("no")

    obj = await cluster.client.create(widget("a", finalizers=[FINALIZER]))
    async with cluster.running(Controller(Widget, Passes(), webhooks=[Validate(Widget, refuse)])):
        await cluster.client.patch(obj, {})
        await cluster.client.delete(obj)
        with pytest.raises(ForbiddenError):
            await cluster.client.patch(obj, {"spec": {"size": 2}})
        await cluster.client.change_finalizers(await cluster.client.get(Widget, "a"), remove=[FINALIZER])
        await cluster.wait_gone(Widget, "a")


async def label_view(obj, review):
    return replace(obj, metadata=replace(obj.metadata, labels={**obj.metadata.labels, "a/b": "c"}))


async def label_official(obj, review):
    obj.metadata.labels = {**(obj.metadata.labels or {}), "a/b": "c"}
    return obj


async def label_dict(obj, review):
    obj["metadata"].setdefault("labels", {})["a/b"] = "c"
    return obj


@pytest.mark.parametrize(
    ("kind", "handler"),
    [(metadata_only(Note), label_view), (V1ConfigMap, label_official), (CONFIG, label_dict)],
    ids=["view", "official", "dict"],
)
async def test_a_mutator_of_any_form_changes_only_what_it_changed(cluster, kind, handler):
    fields = {"data": {"a": ""}, "binaryData": {"b": "AAE="}, "immutable": False}
    async with cluster.running(Mutate(kind, handler), strict=True):
        metadata = {"generateName": "a-"}
        stored = await cluster.client.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, **fields})
    assert stored["metadata"]["labels"] == {"a/b": "c"} and fields.items() <= stored.items()


class Env(Model):
    name: str
    value: str = ""


class Container(Model):
    name: str
    image: str = ""
    stdin: bool = False
    env: Sequence[Env] = ()


class PodSpec(Model):
    containers: Sequence[Container]
    hostname: str | None = None


class Pod(Resource, api_version="v1"):
    spec: PodSpec


def random_pod(chance):
    def env(name):
        source = {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
        return {"name": name, **chance.choice([source, {"value": name}])}

    containers = [
        {"name": name, "image": "same", "workingDir": f"/{name}", "env": [*map(env, "XYZ"[: chance.randrange(4)])]}
        for name in "abcd"[: chance.randint(2, 4)]
    ]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": containers}}


def edit(pod, seed):
    """Random edits of the fields that the view has, on a whole pod or on the view as plain data."""
    chance, containers = Random(seed), pod["spec"]["containers"]
    for container in containers:
        if chance.random() < 0.3:
            container["image"] = "other"
        if chance.random() < 0.4:
            container["env"] = [{"name": "NEW", "value": "1"}, *container.get("env", [])[chance.randrange(2) :]]
    if chance.random() < 0.4:
        del containers[chance.randrange(len(containers))]
    if chance.random() < 0.4:
        containers.insert(chance.randrange(len(containers)), {"name": "sidecar", "image": "sidecar"})
    if chance.random() < 0.4:
        chance.shuffle(containers)
    pod["metadata"]["annotations"] = {"done": "yes"}
    return pod


async def test_an_edit_of_a_small_view_has_the_result_of_the_same_edit_of_the_whole_pod(cluster):
    async def mutate(pod, review):
        is_done = "done" in pod.metadata.annotations
        return pod if is_done else from_json(Pod, edit(to_json(pod), pod.metadata.labels["seed"]))

    async with cluster.running(Mutate(Pod, mutate, labels="seed"), strict=True):
        for seed in map(str, range(100)):
            pod = random_pod(Random(seed))
            mutated = await cluster.client.create(
                {**pod, "metadata": {"name": "a", "labels": {"seed": seed}}}, dry_run=True
            )
            wanted = await cluster.client.create(edit(pod, seed), dry_run=True)
            assert mutated["spec"] == wanted["spec"], seed


async def test_a_mutator_that_is_not_idempotent_fails_the_test(cluster):
    async def append(obj, review):
        return replace(obj, data={"text": obj.data.get("text", "") + "!"})

    with pytest.raises(AssertionError, match=r"is not idempotent: .* changes /data/text again"):
        async with cluster.running(Mutate(Note, append)):
            with suppress(ApiError):
                await cluster.client.create(note("a"))


async def test_a_handler_that_raises_or_hangs_refuses_clearly_and_quotes_no_secret(cluster):
    stop = asyncio.Event()

    async def faulty(secret, review):
        while secret.metadata.name == "hangs" and not stop.is_set():
            with suppress(asyncio.CancelledError):
                await stop.wait()
        raise ValueError(secret.data["key"])

    def secret(name, **labels):
        metadata = {"name": name, "labels": labels}
        return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"key": "aHVudGVyMg=="}}

    hooks = (
        Validate(V1Secret, faulty, name="strict", labels="!lenient", timeout=3),
        Validate(V1Secret, faulty, name="lenient", labels="lenient", failure_policy="Ignore"),
    )
    async with cluster.running(*hooks):
        with capture_logs() as logs:
            for name, text in (("raises", "strict raised ValueError on Secret"), ("hangs", r"strict took over 2\.4 s")):
                # Our own client withholds what the server says about a Secret.
                said = (await kubectl(cluster, "create", "-f", "-", stdin=json.dumps(secret(name)))).stderr
                assert re.search(text, said) and "aHVudGVyMg" not in said
            await cluster.client.create(secret("raises", lenient="yes"))
        stop.set()
    assert "in faulty" in str(logs) and "aHVudGVyMg" not in str(logs)


async def test_a_review_that_is_oversized_or_malformed_gets_a_4xx(cluster):
    async def chunks():
        for _ in range(10):
            yield b" " * 2**20

    no_object = json.dumps({"request": {"uid": "1", "operation": "CREATE"}})
    tls = ssl.create_default_context()
    async with cluster.running(Validate(Note, allow, name="allow")) as manager, aiohttp.ClientSession() as session:
        secret = await cluster.client.get(untyped("v1", "Secret"), "configmap-webhook")
        tls.load_verify_locations(cadata=base64.b64decode(secret["data"]["ca.crt"]).decode())
        url = manager._webhooks.settings.url
        bodies = [b"", b"{}", b"[" * 10**5, b'{"request": "\xff"}', no_object, b" " * 9 * 2**20, chunks()]
        codes = []
        for path, body in [("nothing", b"{}"), *(("allow", each) for each in bodies)]:
            async with session.post(f"{url}/validate/{path}", data=body, ssl=tls) as response:
                codes.append(response.status)
        await cluster.client.create(note("a"))
    assert codes == [404, 400, 400, 400, 400, 400, 413, 413]


@pytest.mark.parametrize(
    ("declare", "text"),
    [
        (lambda: Validate(Note, lambda obj, review: None), "must be an async def"),
        (lambda: Mutate(Note, allow, operations=["DELETE"]), "operations= takes a list of CREATE, UPDATE"),
        (lambda: Validate(Note, allow, timeout=31), "from 1 to 30"),
        (lambda: Validate(Note, allow, name="Not_valid"), "lower-case letters"),
        (lambda: Controller(Note, Passes(), webhooks=[allow]), r"takes Validate\(kind, handler\)"),
    ],
)
def test_a_wrong_declaration_is_named(declare, text):
    with pytest.raises((TypeError, ValueError), match=text):
        declare()


async def test_webhooks_are_distinct_and_known_from_the_start(cluster):
    with pytest.raises(ConfigError, match="two webhooks are named /validate/configmap-allow"):
        Manager(cluster.client, [], webhooks=[Validate(Note, allow), Validate(Note, allow)])
    with pytest.raises(ConfigError, match="fixed when it is made"):
        await Manager(cluster.client, []).add(Controller(Note, Passes(), webhooks=[Validate(Note, allow)]))
