"""Pure rules: the selector and the class with which some claims can be taken as one VolumeGroupSnapshot."""

import re
from collections.abc import Collection, Iterable, Sequence

from informers import Selector
from snapctl import SnapctlError
from snapctl_controllers.api.groups import ClaimSelector, LabelRequirement, VolumeGroupSnapshotClass
from snapctl_controllers.api.keys import IS_DEFAULT_GROUP_CLASS
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.commands.common.applications import listed
from snapctl_controllers.common.groups import DEFAULT_GROUP_CLASSES_BY_DRIVER, claim_selector

# One term of a selector, as `str(Selector)` writes it.
_TERM = re.compile(r"(!?)([^ ,=!<>]+)(?:(=|!=|<|>)([^,]*)| (in|notin) \(([^)]*)\))?")
_OPERATORS = {"!=": "NotIn", "notin": "NotIn", "in": "In"}


class NoGroupError(SnapctlError):
    """The claims cannot be taken as a group. Its text says why."""


def shared_labels(claims: Sequence[Claim]) -> ClaimSelector:
    """The narrowest selector of plain labels that picks all these claims.

    It has no expressions, since upstream's controller ignores those and would take other claims too.
    """
    shared = set.intersection(*(set(each.metadata.labels.items()) for each in claims))
    if not shared:
        raise NoGroupError("a group selects its claims by their labels, and these have none in common")
    return ClaimSelector(match_labels=dict(sorted(shared)))


def as_claim_selector(selector: Selector) -> ClaimSelector:
    """A selector as the spec of a group holds it."""
    labels, expressions = dict[str, str](), []
    for absent, key, sign, value, word, values in _TERM.findall(str(selector)):
        if sign in ("<", ">"):
            raise NoGroupError(f"a group's selector cannot compare with {sign}")
        if sign == "=":
            labels[key] = value
        else:
            operator = _OPERATORS.get(sign or word, "DoesNotExist" if absent else "Exists")
            compared = (value or values).split(",") if sign or word else []
            expressions.append(LabelRequirement(key=key, operator=operator, values=compared))
    return ClaimSelector(match_labels=labels, match_expressions=expressions)


def require_exact(selector: ClaimSelector, names: Collection[str], everything: Iterable[Claim]) -> None:
    """Raise if the selector picks any claim of the namespace but these."""
    matcher = claim_selector(selector)
    picked = [each.metadata.name for each in everything if matcher.matches(each.metadata.labels)]
    if extra := sorted(set(picked) - set(names)):
        raise NoGroupError(f"a group selects its claims by their labels, and {matcher} also picks {listed(extra)}")


def choose_group_class(classes: Sequence[VolumeGroupSnapshotClass], drivers: Collection[str], asked: str | None) -> str:
    """The class for the claims' one driver: the one asked for, its default one, or its only one."""
    if len(drivers) > 1:
        raise NoGroupError(f"the claims are on several drivers ({listed(sorted(drivers))})")
    (driver,) = drivers
    fitting = [each for each in classes if each.driver == driver]
    names = [each.metadata.name for each in fitting]
    if not fitting:
        raise NoGroupError(f"driver {driver} has no VolumeGroupSnapshotClass")
    fix = f"give --group-class {' or '.join(names)}"
    if asked and asked not in names:
        raise NoGroupError(f"driver {driver} has no VolumeGroupSnapshotClass {asked}; {fix}")
    candidates = [each.metadata.name for each in fitting if DEFAULT_GROUP_CLASSES_BY_DRIVER.values(each)] or names
    if not asked and len(candidates) > 1:
        raise NoGroupError(f"driver {driver} has no single class with {IS_DEFAULT_GROUP_CLASS}=true; {fix}")
    return asked or candidates[0]
