"""Declaring admission webhooks, and what their handlers are given."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Generic, Literal, TypeVar

from informers.selectors import Labels, Selector
from snapctl.client.client import Client
from snapctl.model.functions import require_async
from snapctl.model.kind import Kind
from snapctl.model.permissions import Permission
from snapctl.model.resource import Model
from snapctl.model.text import DNS_LABEL, dashed, one_line

T = TypeVar("T")

Operation = Literal["CREATE", "UPDATE", "DELETE"]


class UserInfo(Model):
    """Who sent a request to the API server."""

    username: str = ""
    uid: str = ""
    groups: Sequence[str] = ()
    extra: Mapping[str, Sequence[str]] = {}


class Review(Generic[T]):
    """A webhook handler's second argument: the request that is being admitted."""

    def __init__(self, operation: Operation, old: T | None, user: UserInfo, dry_run: bool, client: Client) -> None:
        self.operation: Operation = operation
        self.old: T | None = old
        """The object as it is stored. It is None on a create, and if the stored object does not fit its type."""
        self.user: UserInfo = user
        self.dry_run: bool = dry_run
        """True if nothing will be stored. The handler must then change nothing outside the cluster."""
        self.client: Client = client
        """For live reads, by default in the object's namespace. In a dry run, its writes are dry runs too."""
        self._warnings: list[str] = []

    def warn(self, message: str) -> None:
        """Send a warning to the user, which kubectl prints whether or not the request is allowed."""
        self._warnings.append(one_line(message))


@dataclass(frozen=True, eq=False)
class _Admission(Generic[T]):
    """What `Validate` and `Mutate` have in common."""

    _VERB: ClassVar[str]
    _OPERATIONS: ClassVar[tuple[str, ...]]

    kind: type[T] | Kind[T]
    handler: Callable[[T, Review[T]], Awaitable[Any]]
    _: KW_ONLY
    name: str = ""
    operations: Sequence[Operation] = ("CREATE", "UPDATE")
    labels: Labels = None
    failure_policy: Literal["Fail", "Ignore"] = "Fail"
    timeout: int = 10
    permissions: Sequence[Permission] = ()

    def __post_init__(self) -> None:
        require_async(self.handler, "webhook handler")
        kind, function = Kind.of(self.kind), getattr(self.handler, "__name__", type(self.handler).__name__)
        object.__setattr__(self, "name", self.name or dashed(f"{kind.name}-{function}")[:63].strip("-"))
        what = f"{type(self).__name__} {self.name}"
        if {"<", ">"} & set(str(Selector(self.labels))):
            raise ValueError(f"{what}: a webhook cannot select labels by < or >")
        if not re.fullmatch(DNS_LABEL, self.name):
            raise ValueError(f"{what}: use up to 63 lower-case letters, digits and dashes as its name")
        if isinstance(self.operations, str) or not self.operations or set(self.operations) - set(self._OPERATIONS):
            raise ValueError(f"{what}: operations= takes a list of {', '.join(self._OPERATIONS)}")
        if self.failure_policy not in ("Fail", "Ignore") or self.timeout not in range(1, 31):
            raise ValueError(f'{what}: failure_policy= is "Fail" or "Ignore", and timeout= from 1 to 30 whole seconds')

    @property
    def _path(self) -> str:
        return f"/{self._VERB}/{self.name}"


@dataclass(frozen=True, eq=False)
class Validate(_Admission[T]):
    """A validating admission webhook. Its handler refuses a write by raising `DeniedError`.

        async def check(site: Site, review: Review[Site]) -> None:
            if review.old and site.spec.storage < review.old.spec.storage:
                raise DeniedError("storage cannot shrink")

        Controller(Site, reconcile, webhooks=[Validate(Site, check)])

    - `operations`: on a DELETE, the handler gets the object that is being deleted.
    - `labels`: only objects with these labels are reviewed.
    - `failure_policy`: whether a write fails or is let through if the handler crashes, hangs or cannot be reached.
    - `timeout`: the seconds that the API server waits.
    - `permissions`: the RBAC that the handler needs for `review.client`.
    """

    _VERB = "validate"
    _OPERATIONS = ("CREATE", "UPDATE", "DELETE")

    handler: Callable[[T, Review[T]], Awaitable[None]]


@dataclass(frozen=True, eq=False)
class Mutate(_Admission[T]):
    """A mutating admission webhook. Its handler returns the changed object, and the patch is worked out for you.

        async def label(pod: Pod, review: Review[Pod]) -> Pod:
            labels = {"team": "shop", **pod.metadata.labels}
            return replace(pod, metadata=replace(pod.metadata, labels=labels))

    Only what the handler changed is patched, so `kind` may be a small view. The handler may be called again on its own
    result, and must then change nothing. The other arguments are those of `Validate`.
    """

    _VERB = "mutate"
    _OPERATIONS = ("CREATE", "UPDATE")

    handler: Callable[[T, Review[T]], Awaitable[T]]


Webhook = Validate[Any] | Mutate[Any]
