"""Controllers that `snapctl run --controllers=NAME` finds in the `snapctl.controllers` entry points."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

import structlog

if TYPE_CHECKING:
    from snapctl.runtime.controller import Controller

_log = structlog.get_logger()


@dataclass(frozen=True)
class Flag:
    """A flag of `snapctl run`, named without dashes. It has the type of its default."""

    name: str
    default: str | bool | int
    help: str


@dataclass(frozen=True)
class Plugin:
    """`build` gets the value of each flag by its name, and returns controllers.

    A `default` plugin runs when nothing is named. `lease` is the Lease that it wants by default.
    """

    build: Callable[[Mapping[str, Any]], Sequence["Controller[Any]"]]
    _: KW_ONLY
    flags: Sequence[Flag] = ()
    default: bool = False
    lease: str | None = None

    def controllers(self, flags: Mapping[str, Any] | None = None) -> list["Controller[Any]"]:
        """Its controllers, with the default for each flag that is not given."""
        return list(self.build({**{flag.name: flag.default for flag in self.flags}, **(flags or {})}))


def installed_plugins() -> dict[str, Plugin]:
    """Every installed plugin, by name. One that cannot be loaded is reported and left out."""
    plugins = {}
    for entry in entry_points(group="snapctl.controllers"):
        try:
            plugin = entry.load()
            if not isinstance(plugin, Plugin):
                raise TypeError("it is no snapctl.Plugin")
        except Exception as error:
            _log.warning(f"cannot load the controller {entry.name} ({entry.value}): {error}; reinstall it")
        else:
            plugins[entry.name] = plugin
    return plugins
