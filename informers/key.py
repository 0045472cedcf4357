"""The name of an object within its kind."""

from collections.abc import Mapping
from typing import Any, Self

import msgspec


class Key(msgspec.Struct, frozen=True, order=True, gc=False):
    """An object's namespace and name. The namespace of a cluster-scoped object is `""`."""

    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Any) -> Self:
        """The key of a typed object or of a dict."""
        is_struct = isinstance(obj, msgspec.Struct)  # which is much quicker to tell
        if not is_struct and isinstance(obj, Mapping):
            return cls(obj["metadata"].get("namespace") or "", obj["metadata"]["name"])
        return cls(obj.metadata.namespace or "", obj.metadata.name)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `namespace/name` or `name`."""
        namespace, _, name = text.rpartition("/")
        if not name or "/" in namespace:
            raise ValueError(f"{text!r} is not a key; write namespace/name, or name alone")
        return cls(namespace, name)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name
