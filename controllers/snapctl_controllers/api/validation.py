"""The CEL rules that the CRDs of snapshots and group snapshots share."""

from typing import Annotated

from snapctl import Meta, cel

IMMUTABLE = cel("self == oldSelf", "it cannot be changed; create a new object instead")
Fixed = Annotated[str, IMMUTABLE]


def kept(name: str) -> Meta:
    """A CEL rule that forbids removing the field once it is set."""
    return cel(f"!has(oldSelf.{name}) || has(self.{name})", f"{name} cannot be removed")


def either(one: str, other: str) -> list[Meta]:
    """The CEL rules that require exactly one of two fields, and forbid switching between them."""
    rule = f"(has(self.{one}) && !has(self.{other})) || (!has(self.{one}) && has(self.{other}))"
    return [kept(one), kept(other), cel(rule, f"give either {one} or {other}")]
