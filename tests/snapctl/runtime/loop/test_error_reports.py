"""`report_errors=`."""

import asyncio

import pytest
from kubernetes.client import V1ConfigMap, V1Ingress, V1Service
from msgspec.structs import replace

from snapctl import (
    Condition,
    ConflictError,
    Controller,
    Finalizer,
    ObjectMeta,
    PermanentError,
    Resource,
    crd,
    generation_changed,
    untyped,
)
from tests.snapctl.support import FINALIZER, GROUP, Note, Passes, Widget, WidgetSpec, WidgetStatus, widget, written


def outcome(obj):
    (found,) = (each for each in obj.status.conditions if each.type == "Reconciled")
    return found.status, found.reason, found.message, found.observed_generation


async def shows(cluster, *wanted):
    return await cluster.wait_for(Widget, "a", lambda each: len(each.status.conditions) and outcome(each) == wanted)


async def test_the_condition_follows_the_outcome_of_each_pass(cluster):
    async def reconcile(obj, ctx):
        await ctx.set_status(WidgetStatus(count=obj.spec.size))
        if obj.spec.text == "bug":
            raise KeyError("size\x1b[2J")
        if obj.spec.text == "invalid":
            raise PermanentError("spec.text is invalid;\n correct it")
        if obj.spec.text == "slow":
            await asyncio.Event().wait()

    controller = Controller(Widget, reconcile, report_errors="Reconciled", timeout=2)
    async with cluster.running(controller, rbac=True):
        obj = await cluster.client.create(widget("a"))
        await shows(cluster, "True", "Succeeded", "", 1)
        steps = [
            ("bug", "False", "ReconcileError", r"KeyError: 'size\x1b[2J'"),
            ("slow", "False", "ReconcileError", "the pass took over 2 s; raise timeout= if it must"),
            ("invalid", "False", "PermanentError", "spec.text is invalid; correct it"),
            ("", "True", "Succeeded", ""),
        ]
        for generation, (text, *wanted) in enumerate(steps, 2):
            await cluster.client.patch(obj, {"spec": {"text": text}})
            await shows(cluster, *wanted, generation)
        await cluster.settled()
    events = {(each["type"], each["reason"], each["message"]) for each in await cluster.events(obj)}
    assert events == {("Warning", reason, message) for _, _, reason, message in steps[:3]}


async def test_a_report_costs_no_further_write_and_does_not_cut_the_backoff_short(cluster):
    passes, relay = Passes(), await cluster.relay()

    async def reconcile(obj, ctx):
        await passes(obj, ctx)
        await ctx.set_status(WidgetStatus(count=1, conditions=[ctx.condition("Ready", True, "Fine")]))
        if obj.spec.text:
            raise RuntimeError(f"attempt {len(passes)}")

    controller = Controller(Widget, reconcile, report_errors="Reconciled")
    async with cluster.running(controller, client=await cluster.connect(via=relay), retry_start=200):
        obj = await cluster.client.create(widget("a"))
        await cluster.settled()
        assert len(written(relay, "widgets/status")) == 2
        count = len(passes) + 1
        await cluster.client.patch(obj, {"spec": {"text": "fail"}})
        await shows(cluster, "False", "ReconcileError", f"RuntimeError: attempt {count}", 2)
        await asyncio.sleep(0.3)
    assert len(passes) == count


async def test_the_reconcilers_own_verdict_stands_and_a_quiet_conflict_is_not_reported(cluster):
    errors = [ConflictError("behind", 409)]

    async def reconcile(obj, ctx):
        if errors:
            raise errors.pop()
        await ctx.set_conditions(ctx.condition("Reconciled", False, "Waiting"))

    async with cluster.running(Controller(Widget, reconcile, report_errors="Reconciled"), strict=True):
        obj = await cluster.client.create(widget("a"))
        await cluster.settled()
    assert outcome(await cluster.client.get(Widget, "a"))[:2] == ("False", "Waiting")
    assert await cluster.events(obj) == []


async def test_an_error_is_reported_although_the_object_changed_in_a_way_that_wakes_no_pass(cluster):
    async def reconcile(obj, ctx):
        await cluster.client.patch(obj, {"metadata": {"labels": {"someone": "else"}}})
        raise PermanentError("no")

    async with cluster.running(Controller(Widget, reconcile, when=generation_changed, report_errors="Reconciled")):
        await cluster.client.create(widget("a"))
        await shows(cluster, "False", "PermanentError", "no", 1)


async def test_a_cleanup_that_fails_is_reported(cluster):
    errors = [PermanentError("the record is locked")]

    async def cleanup(obj, ctx):
        if errors:
            raise errors.pop()

    controller = Controller(Widget, Passes(), finalizer=Finalizer(FINALIZER, cleanup), report_errors="Reconciled")
    async with cluster.running(controller):
        await cluster.client.create(widget("a"))
        await cluster.client.delete(await shows(cluster, "True", "Succeeded", "", 1))
        held = await shows(cluster, "False", "PermanentError", "the record is locked", 2)
        await cluster.client.patch(held, {"spec": {"size": 2}})
        await cluster.wait_gone(Widget, "a")


@pytest.mark.parametrize(
    ("kind", "type", "text"),
    [
        (Note, "Ready", "has no status.conditions"),
        (V1ConfigMap, "Ready", "has no conditions"),
        (V1Ingress, "Ready", "has no conditions"),
        (Widget, True, "takes the type"),
        (Widget, "not ok", "takes the"),
    ],
)
def test_a_declaration_that_cannot_report_is_refused(kind, type, text):
    with pytest.raises(ValueError, match=text):
        Controller(kind, Passes(), report_errors=type)


def test_an_official_model_with_conditions_can_report():
    assert Controller(V1Service, Passes(), report_errors="Ready").report_errors == "Ready"


async def test_a_verdict_that_the_reconciler_built_by_hand_stands_but_not_an_error_that_it_passed_on(cluster):
    async def reconcile(obj, ctx):
        if obj.spec.text == "fail":
            raise PermanentError("no")
        own = [Condition(type="Reconciled", status="False", reason="Waiting")]
        await ctx.set_status(WidgetStatus(conditions=own if obj.spec.text else obj.status.conditions))

    async with cluster.running(Controller(Widget, reconcile, report_errors="Reconciled")):
        obj = await cluster.client.create(replace(widget("a"), spec=WidgetSpec(text="fail")))
        await shows(cluster, "False", "PermanentError", "no", 1)
        await cluster.client.patch(obj, {"spec": {"text": ""}})
        await shows(cluster, "True", "Succeeded", "", 2)
        await cluster.client.patch(obj, {"spec": {"text": "wait"}})
        await cluster.settled(timeout=10)
    assert outcome(await cluster.client.get(Widget, "a"))[:2] == ("False", "Waiting")


async def test_it_reports_on_a_crd_that_requires_a_message_as_those_from_go_do(cluster):
    class Foreign(Resource, api_version=f"{GROUP}/v1", plural="foreigns"):
        status: WidgetStatus | None = None

    class View(Foreign, api_version=f"{GROUP}/v1", kind="Foreign", plural="foreigns", view=True):
        pass

    definition, relay = crd(Foreign), await cluster.relay()
    status = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]
    status["properties"]["conditions"]["items"]["required"] += ["lastTransitionTime", "message", "reason"]
    await cluster.install(definition)
    await cluster.client.create(View(metadata=ObjectMeta(name="a")))
    for kind in (View, untyped(f"{GROUP}/v1", "Foreign", plural="foreigns")):
        controller = Controller(kind, Passes(), report_errors="Reconciled")
        async with cluster.running(controller, client=await cluster.connect(via=relay), strict=True):
            await cluster.settled()
    assert outcome(await cluster.client.get(View, "a")) == ("True", "Succeeded", "", 1)
    assert len(written(relay, "foreigns/status")) == 1
