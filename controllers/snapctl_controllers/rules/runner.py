"""Validating a Rule, and running its commands in the pods that it selects."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from typing import Any

from informers import Selector, UnreadableError
from snapctl import Context, ForbiddenError, Key, MissingKindError, Model, Permission, Resource
from snapctl_controllers.api.rules import Rule, RuleAction, RuleItem
from snapctl_controllers.common.names import is_object_name
from snapctl_controllers.rules.background import WAIT_CMD, end_background, start_background
from snapctl_controllers.rules.execution import ExecTarget, MissingRuleError, RuleError, run_command
from workqueue import parallelize

RULE_SECONDS = 600.0
_PODS_AT_ONCE = 16
_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"

PodNames = Mapping[str, Sequence[str]]
"""The names of some pods, by namespace."""


class _Container(Model):
    """A container's name, and in a status its state."""

    name: str
    state: Mapping[str, Any] = {}


class _PodSpec(Model):
    """The containers of a pod."""

    containers: Sequence[_Container] = ()
    init_containers: Sequence[_Container] = ()


class _PodStatus(Model):
    """The phase of a pod, and the state of its containers."""

    phase: str = ""
    container_statuses: Sequence[_Container] = ()


class _Pod(Resource, api_version="v1", kind="Pod"):
    """A Pod, with the fields that choosing a container needs."""

    spec: _PodSpec
    status: _PodStatus


PERMISSIONS = [
    Permission(Rule, ["get"]),
    Permission(_Pod, ["get", "list"]),
    # A WebSocket is opened with GET; newer servers want create as well.
    Permission(_Pod, ["get", "create"], subresource="exec"),
]


def check_rule(rule: Rule, *, post: bool = False) -> None:
    """Raise `RuleError` if the Rule is invalid. A `post` rule may have no background commands."""
    for i, item in enumerate(rule.rules):
        try:
            Selector(item.pod_selector)
        except ValueError as error:
            raise RuleError(f"Rule {Key.of(rule)}: rules[{i}].podSelector: {error}") from None
        for j, action in enumerate(item.actions):
            if action.type.strip().lower() != "command":
                problem = f"has the type {action.type[:40]!r}; write command"
            elif not action.value.strip():
                problem = "has no value; give a command"
            elif action.background and post:
                problem = "is a background action, which only a pre rule can have; remove background"
            elif action.background and WAIT_CMD not in action.value:
                problem = f"is a background action; have it call {WAIT_CMD} when it is ready for the snapshot"
            else:
                continue
            raise RuleError(f"Rule {Key.of(rule)}: rules[{i}].actions[{j}] {problem}")


async def run_rule(
    name: str, rule_namespace: str, pod_namespaces: Sequence[str], ctx: Context, *, owner_uid: str, post: bool = False
) -> None:
    """Run a Rule in the pods of `pod_namespaces`, for up to `RULE_SECONDS`. Raises `RuleError` if a command fails.

    If it succeeds, its background commands keep waiting until `end_background(owner_uid)`. A `post` rule may have none
    of those, and continues after a failure, so that it thaws all that it can.
    """
    await run_commands(await read_rule(name, rule_namespace, ctx), pod_namespaces, ctx, owner_uid=owner_uid, post=post)


async def run_commands(
    rule: Rule, namespaces: Sequence[str], ctx: Context, *, owner_uid: str, post: bool, pods: Sequence[PodNames] = ()
) -> None:
    """Run a Rule that has been read, as `run_rule` does.

    Each item also runs in the pods that `pods` has for it, whatever their labels are now.
    """
    check_rule(rule, post=post)
    failures: list[str] = []
    try:
        try:
            async with asyncio.timeout(RULE_SECONDS), aclosing(_run(rule, namespaces, pods, ctx, owner_uid)) as found:
                async for failure in found:
                    failures.append(failure)
                    if not post:
                        break
        except TimeoutError:
            failures.append(f"it did not end within {RULE_SECONDS:g} s")
        if failures:
            raise RuleError(f"Rule {Key.of(rule)}: {failures[0]}")
    except BaseException:
        await end_background(owner_uid)
        raise


async def read_rule(name: str, namespace: str, ctx: Context) -> Rule:
    """Read a Rule live. Raises `RuleError` if that is not possible."""
    if not is_object_name(name):
        raise RuleError(f"{name[:60]!r} is not a Rule's name; name one in the namespace {namespace}")
    try:
        rule = await ctx.client.find(Rule, name, namespace)
    except (ForbiddenError, MissingKindError, UnreadableError) as error:
        raise RuleError(str(error)) from None
    if rule is None:
        raise MissingRuleError(f"Rule {name!r} does not exist in the namespace {namespace}; create it")
    return rule


async def selected_pods(item: RuleItem, namespaces: Sequence[str], ctx: Context) -> PodNames:
    """The running pods that an item of a Rule selects now."""
    found = {namespace: await _running_pods(item, namespace, (), ctx) for namespace in namespaces}
    return {namespace: [pod.metadata.name for pod in pods] for namespace, pods in found.items() if pods}


async def _run(
    rule: Rule, namespaces: Sequence[str], known: Sequence[PodNames], ctx: Context, owner_uid: str
) -> AsyncGenerator[str, None]:
    """Run the Rule's actions in order, and yield each failure once its action has ended in every pod."""
    for i, item in enumerate(rule.rules):
        groups, names = [], known[i] if i < len(known) else {}
        for namespace in filter(None, namespaces):
            try:
                groups.append(await _running_pods(item, namespace, names.get(namespace, ()), ctx))
            except RuleError as error:
                yield f"rules[{i}]: {error}"
        if not any(groups):
            ctx.warn("NoPods", f"Rule {Key.of(rule)}: rules[{i}] selects no running pod, so it was skipped")
        for j, action in enumerate(item.actions):
            chosen = [pod for pods in groups for pod in (pods[:1] if action.run_in_single_pod else pods)]
            for failure in await _run_action(action, item, chosen, ctx, owner_uid):
                yield f"rules[{i}].actions[{j}] {failure}"


async def _running_pods(item: RuleItem, namespace: str, known: Sequence[str], ctx: Context) -> list[_Pod]:
    """The running pods that an item selects, or that are `known` by name. Raises `RuleError` if we may not read them.

    They are sorted by name with the known ones first, so that a pre and a post rule agree on the single pod.
    """
    names = set(filter(is_object_name, known))
    try:
        pods = await ctx.client.list(_Pod, namespace, labels=item.pod_selector, fields="status.phase=Running")
        for name in names - {pod.metadata.name for pod in pods}:
            if (pod := await ctx.client.find(_Pod, name, namespace)) and pod.status.phase == "Running":
                pods.append(pod)
    except ForbiddenError as error:
        raise RuleError(str(error)) from None
    running = (pod for pod in pods if not _is_stopped(pod, _container(item, pod)))
    return sorted(running, key=lambda pod: (pod.metadata.name not in names, pod.metadata.name))


def _container(item: RuleItem, pod: _Pod) -> str:
    """The container to run in: the item's, else the pod's only one, else its default one, else ""."""
    only = pod.spec.containers[0].name if len(pod.spec.containers) == 1 else ""
    return item.container or only or pod.metadata.annotations.get(_DEFAULT_CONTAINER, "")


def _is_stopped(pod: _Pod, container: str) -> bool:
    """Whether the pod's status shows that the container is not running."""
    return any(each.name == container and "running" not in each.state for each in pod.status.container_statuses)


async def _run_action(
    action: RuleAction, item: RuleItem, pods: Sequence[_Pod], ctx: Context, owner_uid: str
) -> list[str]:
    """Run one action in all the pods, several at a time, and return a message for each failure."""
    failures = []

    async def run_in(pod: _Pod) -> None:
        target = ExecTarget(pod.metadata.namespace, pod.metadata.name, _container(item, pod))
        names = [each.name for each in (*pod.spec.containers, *pod.spec.init_containers)]
        try:
            if target.container not in names:
                raise RuleError(f"set container to one of {', '.join(names)}")
            if action.background:
                await start_background(ctx.client, target, action.value, owner_uid)
            else:
                await run_command(ctx.client, target, action.value)
        except RuleError as error:
            # A failure in a pod that has gone does not matter: it no longer writes to the volume.
            if action.background or await ctx.client.find(_Pod, target.pod, target.namespace) is not None:
                failures.append(f"failed in pod {Key.of(pod)}: {error}")

    await parallelize(run_in, pods, workers=_PODS_AT_ONCE)
    return sorted(failures)
