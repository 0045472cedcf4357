"""Declaring the further versions in which a kind is served."""

import inspect
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any


@dataclass(frozen=True)
class Version:
    """Another version of a kind, for the `also_serves=` of the class whose version is stored.

        class Site(Resource, api_version="example.com/v1", plural="sites",
                   also_serves=[Version(SiteV1alpha1, up=up, down=down, deprecated="use v1")]): ...

    `up` converts an object of this version to the stored one, and `down` the other way. Whatever they drop is parked
    in an annotation and restored. Leave both out if the two versions have the same schema. `deprecated` is a warning
    for the clients that use this version.
    """

    resource: type[Any]
    _: KW_ONLY
    up: Callable[[Any], Any] | None = None
    down: Callable[[Any], Any] | None = None
    deprecated: str = ""

    def __post_init__(self) -> None:
        if not hasattr(self.resource, "__declaration__"):
            raise TypeError("a Version takes the Resource class of that version")
        what = f"the Version of {self.resource.__name__}"
        if (self.up is None) != (self.down is None):
            raise TypeError(f"{what} needs both up= and down=, or neither")
        if any(map(inspect.iscoroutinefunction, (self.up, self.down))):
            raise TypeError(f"{what}: up and down must be plain defs, since a conversion may not wait for anything")
        if not isinstance(self.deprecated, str):
            raise TypeError(f'{what}: deprecated= takes the warning, such as "use v1"')
