"""Which controllers a command means: those of MODULE:ATTR, those of `--controllers`, or the default ones."""

import hashlib
import importlib
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

import click

import snapctl
from snapctl.cli.go_flags import normalised
from snapctl.errors import ConfigError

if TYPE_CHECKING:
    from snapctl import Controller, Plugin, Resource


@dataclass
class Selection:
    controllers: list["Controller[Any]"] = field(default_factory=list)
    resources: list[type["Resource"]] = field(default_factory=list)
    wanted_lease: str | None = None

    @property
    def lease(self) -> str:
        if self.wanted_lease:
            return self.wanted_lease
        names = "-".join(sorted(each.name for each in self.controllers if each.leader_only))
        plain = re.sub(r"[^a-z0-9]+", "-", names.lower())
        if plain != names or len(plain) > 48:
            plain = f"{plain[:39].rstrip('-')}-{hashlib.sha256(names.encode()).hexdigest()[:8]}"
        return f"{plain or 'snapctl'}-leader"


@cache
def _plugins() -> dict[str, "Plugin"]:
    return snapctl.installed_plugins()


class SelectingCommand(click.Command):
    """Takes MODULE:ATTR, `--controllers` and the plugins' flags, in Go's syntax. `select` reads them."""

    _has_plugin_flags = False

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Only now, since loading the plugins takes longer than `snapctl --help` may.
        if not self._has_plugin_flags:
            self._has_plugin_flags = True
            self.params = [*_selecting_parameters(), *self.params, *_plugin_flags()]
        return super().parse_args(ctx, normalised(args, self.get_params(ctx)))


def _selecting_parameters() -> list[click.Parameter]:
    defaults = ",".join(name for name, plugin in _plugins().items() if plugin.default)
    return [
        click.Argument(["targets"], nargs=-1, metavar="[MODULE:ATTR]..."),
        click.Option(
            ["--controllers"],
            metavar="A,B",
            help=f"Installed controllers, of {', '.join(_plugins())}. [default, without a MODULE: {defaults}]",
        ),
    ]


def _plugin_flags() -> list[click.Option]:
    flags = {flag.name: flag for plugin in _plugins().values() for flag in plugin.flags}
    return [
        click.Option(
            [f"--{name}"],
            type=type(flag.default),
            default=flag.default,
            help=flag.help,
            show_default=flag.default != "",
        )
        for name, flag in flags.items()
    ]


def select(options: Mapping[str, Any], *, allow_resources: bool = False) -> Selection:
    selection = Selection()
    plugins = _plugins()
    if options["controllers"] is not None:
        names = list(dict.fromkeys(filter(None, (name.strip() for name in options["controllers"].split(",")))))
    else:
        names = [] if options["targets"] else [name for name, plugin in plugins.items() if plugin.default]
    for name in names:
        if name not in plugins:
            raise click.UsageError(f"there is no controller {name!r}; choose from {', '.join(plugins)}")
        plugin = plugins[name]
        selection.controllers += plugin.controllers({f.name: options[f.name.replace("-", "_")] for f in plugin.flags})
        selection.wanted_lease = selection.wanted_lease or plugin.lease
    for target in options["targets"]:
        for found in _load(target):
            if isinstance(found, snapctl.Controller):
                selection.controllers += [] if found in selection.controllers else [found]
            elif allow_resources and isinstance(found, type) and issubclass(found, snapctl.Resource):
                selection.resources.append(found)
            else:
                raise ConfigError(f"{target} is no Controller; name one, or a list of them")
    if not selection.controllers and not selection.resources:
        raise click.UsageError("no controller is named; give a MODULE:ATTR or --controllers")
    return selection


def _load(target: str) -> Sequence[object]:
    """Import from the current folder. Without ATTR, all the module's controllers are meant."""
    if target.lower() in ("true", "false"):
        raise click.UsageError(f"a flag's value needs an equals sign, as in --leader-election={target}")
    path, _, attribute = target.partition(":")
    name = path.removeprefix("./").removesuffix(".py").replace("/", ".")
    if not all(name.split(".")):
        raise click.UsageError(
            f"{target!r} is not MODULE:ATTR; write, say, greeter:controller, from the module's folder"
        )
    sys.path.insert(0, os.getcwd())
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise ConfigError(
            f"there is no module {name} in {os.getcwd()}; run this from its folder, or install it"
        ) from None
    known = {key: value for key, value in vars(module).items() if isinstance(value, snapctl.Controller)}
    if not (hasattr(module, attribute) if attribute else known):
        hint = f"try {name}:{next(iter(known))}" if known else "give it a snapctl.Controller"
        raise ConfigError(f"module {name} has no {attribute or 'controller'}; {hint}")
    found = getattr(module, attribute) if attribute else list(known.values())
    if isinstance(found, snapctl.Plugin):
        return found.controllers()
    return found if isinstance(found, list | tuple) else [found]
