"""All that one process runs, and what follows from it: the kinds that it defines, and the webhooks that it serves."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from snapctl.model.builtin_kinds import BUILT_IN_GROUPS
from snapctl.model.kind import Kind, is_typed
from snapctl.model.resource import Resource
from snapctl.model.text import dashed
from snapctl.runtime.controller import Controller
from snapctl.webhooks.admission import Mutate, Validate, Webhook

Part = Controller[Any] | Webhook | type[Resource]


class Application:
    """Some controllers, with the webhooks and resource classes that are given beside them."""

    def __init__(self, parts: Iterable[Part]) -> None:
        parts = list(dict.fromkeys(parts))
        for part in parts:
            if not is_part(part):
                raise TypeError(f"expected a Controller, a Validate, a Mutate or a Resource class, not {part!r:.80}")
        self.controllers = [part for part in parts if isinstance(part, Controller)]
        self.own_webhooks = [part for part in parts if isinstance(part, Validate | Mutate)]
        self.resources = [part for part in parts if isinstance(part, type)]

    @property
    def name(self) -> str:
        """The default name of its Deployment and its webhooks: the first controller's, or else the first kind's."""
        kinds = (Kind.of(kind).name for kind in (*self.resources, *(each.kind for each in self.own_webhooks)))
        return dashed(self.controllers[0].name if self.controllers else next(kinds, "snapctl"))

    @property
    def defined_kinds(self) -> list[type[Resource]]:
        """The classes whose CRDs are its own. Kinds in groups that it does not reconcile belong to other projects."""
        groups = {controller.kind.group for controller in self.controllers}
        kinds = [kind for each in self.controllers for kind in _needed_kinds(each) if kind.group in groups]
        kinds += [Kind.of(webhook.kind) for webhook in self.own_webhooks]
        classes = [
            kind.form
            for kind in kinds
            if kind.group not in BUILT_IN_GROUPS and is_typed(kind) and not kind.form.__declaration__.view
        ]
        classes += self.resources
        older = {each.resource for cls in classes for each in _versions_of(cls)}
        return [cls for cls in dict.fromkeys(classes) if cls not in older]

    @property
    def converted_kinds(self) -> list[type[Resource]]:
        """The classes for which it serves a conversion webhook."""
        return [cls for cls in self.defined_kinds if any(each.up for each in _versions_of(cls))]

    @property
    def serves_webhooks(self) -> bool:
        return bool(self.webhooks(()) or self.converted_kinds)

    def webhooks(self, namespaces: Sequence[str]) -> dict[Webhook, Sequence[str]]:
        """Each admission webhook, and the namespaces that it covers: its controller's, or else these."""
        found: dict[Webhook, Sequence[str]] = dict.fromkeys(self.own_webhooks, namespaces)
        for each in self.controllers:
            found |= dict.fromkeys(each.webhooks, namespaces if each.namespaces is None else each.namespaces)
        return found


def is_part(thing: object) -> bool:
    return isinstance(thing, Controller | Validate | Mutate) or (
        isinstance(thing, type) and issubclass(thing, Resource)
    )


def _versions_of(cls: type[Resource]) -> Sequence[Any]:
    return cls.__declaration__.also_serves if hasattr(cls, "__declaration__") else ()


def _needed_kinds(controller: Controller[Any]) -> Iterator[Kind[Any]]:
    """The kinds that a controller names, without those of other API groups that it watches only optionally."""
    watched = {Kind.of(watch.kind).resource for watch in controller._all_watches}
    optional = watched - {Kind.of(watch.kind).resource for watch in controller._all_watches if not watch.optional}
    permitted = (Kind.of(each.kind) for each in controller.permissions if not isinstance(each.kind, str))
    for kind in (*controller.kinds, *permitted, *(Kind.of(each.kind) for each in controller.webhooks)):
        if kind.group == controller.kind.group or kind.resource not in optional:
            yield kind
