"""Finding the controllers that a command line names: by MODULE:ATTR, by `--controllers`, or by default."""

import hashlib
import importlib
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeGuard

import click
from click.core import ParameterSource

import snapctl
from snapctl.cli.go_flags import normalised, sort_arguments
from snapctl.errors import ConfigError
from snapctl.model.text import dashed

if TYPE_CHECKING:
    from snapctl import Controller, Flag, Mutate, Resource, Validate
    from snapctl.runtime.application import Part

_MODULE_AND_ATTRIBUTE = re.compile(r"[\w./-]+:[^\W\d]\w*")
# The key in click's `ctx.meta` of the options for the flags of plugins that are named as MODULE:ATTR.
_TARGET_OPTIONS = "snapctl.target_options"
# And that of the names in `--controllers`, which `--help` needs before click has parsed them.
_NAMED_PLUGINS = "snapctl.named_plugins"
_NAMED = re.compile(r"^--controllers[=\n](.*)$", re.MULTILINE)


@dataclass
class Selection:
    """The controllers and resource classes that a command line names, and the Lease that a plugin asks for."""

    controllers: list["Controller[Any]"] = field(default_factory=list)
    resources: list[type["Resource"]] = field(default_factory=list)
    webhooks: list["Validate[Any] | Mutate[Any]"] = field(default_factory=list)
    wanted_lease: str | None = None

    @property
    def parts(self) -> list["Part"]:
        return [*self.controllers, *self.webhooks, *self.resources]

    @property
    def lease(self) -> str:
        """The default name of the Lease, made from the controllers' names.

        Never change this formula, or old and new pods would both lead in an upgrade. Optional controllers do not count,
        so that a release can add one.
        """
        if self.wanted_lease:
            return self.wanted_lease
        names = "-".join(sorted(each.name for each in self.controllers if each.leader_only and not each.optional))
        plain = dashed(names)
        if plain != names or len(plain) > 48:
            plain = f"{plain[:39].rstrip('-')}-{hashlib.sha256(names.encode()).hexdigest()[:8]}"
        return f"{plain or 'snapctl'}-leader"


class SelectingCommand(click.Command):
    """A command that takes MODULE:ATTR, `--controllers` and the plugins' flags, in Go's syntax.

    Pass its options to `select`. Among them is `plugin_flags`: the plugins' flags that were given, by name.
    """

    _installed_options: Sequence[click.Option] | None = None

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *ctx.meta.get(_TARGET_OPTIONS, ())]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the flags of installed controllers only for those that `--controllers` names."""
        plugins = snapctl.installed_plugins()
        named = [plugins[name] for name in ctx.meta.get(_NAMED_PLUGINS, ()) if name in plugins]
        wanted = {f"--{flag.name}" for plugin in named for flag in plugin.flags}
        others = [option for option in self._installed_options or () if option.opts[0] not in wanted]
        shown = (each.get_help_record(ctx) for each in self.get_params(ctx) if each not in others)
        with formatter.section("Options"):
            formatter.write_dl(list(filter(None, shown)))
        if others and not named:
            formatter.write_paragraph()
            formatter.write_text("Installed controllers have flags of their own: see --controllers=NAME --help.")

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Only now, since loading the plugins takes longer than `snapctl --help` may.
        if self._installed_options is None:
            self._installed_options = _options_for(
                flag for plugin in snapctl.installed_plugins().values() for flag in plugin.flags
            )
            self.params = [*_selecting_parameters(), *self.params, *self._installed_options]
        self._add_target_options(ctx, args)
        args = normalised(args, self.get_params(ctx))
        ctx.meta[_NAMED_PLUGINS] = re.split(r"[\s,]+", " ".join(_NAMED.findall("\n".join(args))))
        rest = super().parse_args(ctx, args)
        ctx.params["plugin_flags"] = {
            option.opts[0].removeprefix("--"): ctx.params[option.name]
            for option in (*self._installed_options, *ctx.meta[_TARGET_OPTIONS])
            if option.name and ctx.get_parameter_source(option.name) is ParameterSource.COMMANDLINE
        }
        return rest

    def _add_target_options(self, ctx: click.Context, args: list[str]) -> None:
        """Import each MODULE:ATTR that may be a plugin, and add its flags, until no given flag is unknown.

        Without an unknown flag or `--help`, nothing is imported before the command has set up logging.
        """
        options: list[click.Option] = []
        ctx.meta[_TARGET_OPTIONS] = options
        tried = set()
        while True:
            unknown, targets, doubtful = sort_arguments(args, self.get_params(ctx))
            untried = [
                each for each in (*targets, *doubtful) if each not in tried and _MODULE_AND_ATTRIBUTE.fullmatch(each)
            ]
            if not untried or not (unknown or set(args) & {"-help", *ctx.help_option_names}):
                return
            tried.add(target := untried[0])
            with suppress(*(() if target in targets else (ConfigError, click.UsageError))):
                taken = {name for each in self.get_params(ctx) for name in (each.name, *each.opts)}
                flags = (flag for found in _load(target) if isinstance(found, snapctl.Plugin) for flag in found.flags)
                options += [each for each in _options_for(flags) if not taken & {each.name, *each.opts}]


def _selecting_parameters() -> list[click.Parameter]:
    plugins = snapctl.installed_plugins()
    defaults = ",".join(name for name, plugin in plugins.items() if plugin.default)
    return [
        click.Argument(["targets"], nargs=-1, metavar="[MODULE:ATTR]..."),
        click.Option(
            ["--controllers"],
            metavar="A,B",
            help=f"Installed controllers, of {', '.join(plugins)}. [default, without a MODULE: {defaults}]",
        ),
    ]


def _options_for(flags: Iterable["Flag"]) -> list[click.Option]:
    """A click option for each flag of some plugins. Flags of the same name are one option."""
    return [
        click.Option(
            [f"--{name}", _option_name(name)],
            type=type(flag.default),
            default=flag.default,
            help=flag.help,
            show_default=flag.default != "",
        )
        for name, flag in {flag.name: flag for flag in flags}.items()
    ]


def _option_name(flag: str) -> str:
    """The key of a flag's value among a command's options."""
    return re.sub(r"\W", "_", flag)


def select(options: Mapping[str, Any], *, allow_resources: bool = False) -> Selection:
    """Build the controllers that a `SelectingCommand`'s options name. With `allow_resources`, classes count too."""
    selection = Selection()
    plugins = snapctl.installed_plugins()
    if options["controllers"] is not None:
        names = list(dict.fromkeys(filter(None, (name.strip() for name in options["controllers"].split(",")))))
    else:
        names = [] if options["targets"] else [name for name, plugin in plugins.items() if plugin.default]
    for name in names:
        if name not in plugins:
            raise click.UsageError(f"there is no controller {name!r}; choose from {', '.join(plugins)}")
        plugin = plugins[name]
        selection.controllers += plugin.controllers({f.name: options[_option_name(f.name)] for f in plugin.flags})
        selection.wanted_lease = selection.wanted_lease or plugin.lease
    for target in options["targets"]:
        for found in _load(target):
            if isinstance(found, snapctl.Plugin):
                given = options.get("plugin_flags", {})
                built = found.controllers({flag.name: given[flag.name] for flag in found.flags if flag.name in given})
                selection.controllers += [each for each in dict.fromkeys(built) if each not in selection.controllers]
            elif isinstance(found, snapctl.Controller):
                selection.controllers += [] if found in selection.controllers else [found]
            elif isinstance(found, snapctl.Validate | snapctl.Mutate):
                selection.webhooks.append(found)
            elif _is_resource(found) and (allow_resources or found.__declaration__.needs_conversion):
                selection.resources.append(found)
            else:
                raise ConfigError(f"{target} is no Controller or webhook; name one, or a list of them")
    if not selection.parts:
        raise click.UsageError("no controller is named; give a MODULE:ATTR or --controllers")
    return selection


def _is_resource(found: object) -> TypeGuard[type["Resource"]]:
    return isinstance(found, type) and issubclass(found, snapctl.Resource)


def _load(target: str) -> Sequence[object]:
    """Import what MODULE:ATTR names, from the current folder. Without ATTR, that is its controllers and webhooks."""
    if target.lower() in ("true", "false"):
        raise click.UsageError(f"a flag's value needs an equals sign, as in --leader-election={target}")
    path, _, attribute = target.partition(":")
    name = path.removeprefix("./").removesuffix(".py").replace("/", ".")
    if not all(name.split(".")):
        raise click.UsageError(
            f"{target!r} is not MODULE:ATTR; write, say, greeter:controller, from the module's folder"
        )
    if sys.path[:1] != [os.getcwd()]:
        sys.path.insert(0, os.getcwd())
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise ConfigError(
            f"there is no module {name} in {os.getcwd()}; run this from its folder, or install it"
        ) from None
    runnable = (snapctl.Controller, snapctl.Validate, snapctl.Mutate)
    known = {key: value for key, value in vars(module).items() if isinstance(value, runnable)}
    if not (hasattr(module, attribute) if attribute else known):
        hint = f"try {name}:{next(iter(known))}" if known else "give it a snapctl.Controller"
        raise ConfigError(f"module {name} has no {attribute or 'controller'}; {hint}")
    found = getattr(module, attribute) if attribute else list(known.values())
    return found if isinstance(found, list | tuple) else [found]
