"""All that an informer knows of a server: something to list and to watch."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import Any, Generic, Literal, Protocol, TypeVar

import msgspec

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Metadata(Protocol):
    """As much of an object's metadata as an informer reads."""

    @property
    def name(self) -> str: ...
    @property
    def namespace(self) -> str: ...
    @property
    def uid(self) -> str: ...
    @property
    def resource_version(self) -> str: ...
    @property
    def labels(self) -> Mapping[str, str]: ...


class Stored(Protocol):
    """An object as a store keeps it: the object itself, or a compact form that its source unpacks."""

    @property
    def metadata(self) -> Metadata: ...


class Unreadable(msgspec.Struct, frozen=True, gc=False):
    """Stands in for an object that does not fit its type."""

    metadata: Metadata
    reason: str


class Page(msgspec.Struct, frozen=True):
    """Part of a list. `token` asks for the next part, and is empty on the last."""

    items: Sequence[Stored]
    resource_version: str
    token: str = ""


class Event(msgspec.Struct, frozen=True, gc=False):
    """One line of a watch. Of a bookmark's object, only the resourceVersion counts."""

    type: Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK"]
    object: Stored


class Source(Protocol, Generic[T_co]):
    """Where an informer lists and watches the objects of one kind. `str()` of a source names it in messages."""

    @property
    def group_version_resource(self) -> tuple[str, str, str]:
        """The API group, version and plural of the kind, which label the informer's metrics."""

    async def list(self, *, limit: int | None, token: str) -> Page:
        """Read one page of the latest state. Raises `ExpiredError` if `token` is too old."""

    def watch(self, resource_version: str) -> AsyncGenerator[Sequence[Event], None]:
        """Yield an empty batch once connected, then batches of changes, and end within a bounded time.

        Any exception but `WatchInterruptedError` leads to a new list. `NotImplementedError` says that the kind
        cannot be watched, and is no failure: the informer then lists it every few seconds.
        """

    def unpack(self, stored: Any) -> T_co:
        """Decode a stored form into its object. Raises ValueError if it does not fit its type."""

    def pack(self, obj: Any) -> Stored:
        """Turn an object, such as the result of a transform, into its stored form."""


class KindOf(Protocol[T_co]):
    """A kind given as a value rather than as a class, such as the result of `snapctl.untyped`."""

    def unpack(self, stored: Any) -> T_co: ...


class SourceProvider(Protocol):
    """What a `SharedInformerFactory` needs of a client: a `Source` for each kind. `snapctl.Client` is one."""

    def source(self, kind: Any, *, namespace: str | None, labels: str, fields: str) -> Source[Any]:
        """The source for a kind. Equal sources share one informer."""


def is_older(version: str, other: str) -> bool:
    """Whether one resourceVersion is known to come before another. Only numbers can be compared."""
    return version.isdecimal() and other.isdecimal() and (len(version), version) < (len(other), other)
