"""Plugins: controllers that `snapctl run --controllers=NAME` finds in the `snapctl.controllers` entry points."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Any

import structlog

if TYPE_CHECKING:
    from snapctl.runtime.controller import Controller

_log = structlog.get_logger()


@dataclass(frozen=True)
class Flag:
    """A flag that a plugin adds to `snapctl run`, named without leading dashes. It has the type of its default."""

    name: str
    default: str | bool | int
    help: str


@dataclass(frozen=True)
class Plugin:
    """A set of controllers with command-line flags of their own, which `snapctl run` can run by name.

        def build(flags):
            return [Controller(V1Pod, auditor(flags["audit-label"]), name="audit")]

        plugin = Plugin(build, flags=[Flag("audit-label", "team", "The label that every pod must have.")])

    Name it as MODULE:ATTR, or list it in the entry-point group `snapctl.controllers`. `build` gets the value of
    each flag by its name. An installed plugin that is `default` runs when nothing is named, and its `lease` is
    the name of the Lease that it elects a leader on by default.
    """

    build: Callable[[Mapping[str, Any]], Sequence["Controller[Any]"]]
    _: KW_ONLY
    flags: Sequence[Flag] = ()
    default: bool = False
    lease: str | None = None

    def controllers(self, flags: Mapping[str, Any] | None = None) -> list["Controller[Any]"]:
        """Build the plugin's controllers, with the default for each flag that is not given."""
        return list(self.build({**{flag.name: flag.default for flag in self.flags}, **(flags or {})}))


def installed_plugins() -> dict[str, Plugin]:
    """Every installed plugin, by name. One that cannot be loaded is reported and left out."""
    return {entry.name: plugin for entry in entry_points(group="snapctl.controllers") if (plugin := _load(entry))}


@cache
def _load(entry: EntryPoint) -> Plugin | None:
    """Import a plugin, or report that it is broken. The result is cached, so that it is reported once."""
    try:
        plugin = entry.load()
        if not isinstance(plugin, Plugin):
            raise TypeError("it is no snapctl.Plugin")
    except Exception as error:
        _log.warning(f"cannot load the controller {entry.name} ({entry.value}): {error}; reinstall it")
        return None
    return plugin
