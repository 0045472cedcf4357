"""Parsing the command line of `snapctl backup`."""

from collections.abc import Sequence

import click

from snapctl_controllers.common.names import is_namespace_name, is_object_name

_LEADING_WITH_VALUE = ("-n", "--namespace", "--context", "--kubeconfig", "-o", "--output")


class Commands(click.Group):
    """A click group that takes its commands' flags, such as -n, before the command's name too."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        count = 0
        while count < len(args) and args[count].startswith("-") and args[count] not in ctx.help_option_names:
            count += 2 if args[count] in _LEADING_WITH_VALUE else 1
        if count < len(args):
            is_help = args[count] in ctx.help_option_names
            args = [args[count]] if is_help else [args[count], *args[:count], *args[count + 1 :]]
        elif args and not ctx.resilient_parsing:
            raise click.UsageError(f"name a command: {', '.join(self.commands)}", ctx)
        return super().parse_args(ctx, args)


def namespace_list(ctx: click.Context, param: click.Parameter, texts: Sequence[str]) -> list[str]:
    """The click callback that parses namespaces with commas between them."""
    names = [name.strip() for text in texts for name in text.split(",")]
    for name in names:
        if name != "*" and not is_namespace_name(name):
            raise click.BadParameter(f"{name[:80]!r} is no namespace's name; write names with commas between, or '*'")
    return list(dict.fromkeys(names))


def pairs(ctx: click.Context, param: click.Parameter, texts: Sequence[str]) -> dict[str, str]:
    """The click callback that parses each OLD=NEW, of namespaces or of StorageClasses."""
    of_namespaces, found = param.name == "to_namespace", dict[str, str]()
    is_valid = is_namespace_name if of_namespaces else is_object_name
    for text in (pair for each in texts for pair in each.split(",")):
        old, _, new = (each.strip() for each in text.partition("="))
        if not (is_valid(old) and is_valid(new)):
            raise click.BadParameter(f"{text[:80]!r} is not OLD=NEW; write the name in the backup, =, and the new name")
        if found.setdefault(old, new) != new:
            raise click.BadParameter(f"{old} has two new names; give it one")
        if of_namespaces and list(found.values()).count(new) > 1:
            raise click.BadParameter(f"two namespaces would become {new}; give each a name of its own")
    return found


def percent(ctx: click.Context, param: click.Parameter, text: str) -> int:
    """The click callback that parses a share such as 10%."""
    from snapctl_controllers.common.parsing import parse_percent

    try:
        return parse_percent(text, "it")
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
