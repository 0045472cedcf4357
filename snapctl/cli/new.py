"""The command `snapctl new`, which writes a project from the templates in `project/`."""

import json
import keyword
import re
import sys
from importlib import metadata, resources
from pathlib import Path
from string import Template

import click

from snapctl.errors import ConfigError
from snapctl.model.builtin_kinds import plural_of
from snapctl.version import version

# Its module would hide one that snapctl, or its test, imports.
_TAKEN = {*sys.stdlib_module_names, *keyword.kwlist, "conftest", "controller", "condition", "context", "model"}


@click.command()
@click.argument("name")
def new(name: str) -> None:
    """Write a small controller project, with its test and its Dockerfile.

    NAME is its folder, and gives its kind: web-site becomes WebSite.
    """
    folder = Path(name)
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]{0,39}([-_][A-Za-z0-9]+)*", folder.name) or len(folder.name) > 40:
        raise click.UsageError(f"{folder.name!r} cannot name a project; use up to 40 letters, digits and dashes")
    words = re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+", folder.name)
    module, kind = "_".join(words).lower(), "".join(word.capitalize() for word in words)
    if (
        module in _TAKEN
        or module in metadata.packages_distributions()
        or module in ("informers", "workqueue", "snapctl")
    ):
        raise click.UsageError(f"the name {module} is taken in Python; choose another, such as {module}-operator")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ConfigError(f"{folder} exists and is not an empty folder; choose another name")
    values = {
        "name": "-".join(words).lower(),
        "module": module,
        "Kind": kind,
        "version": version(),
        "plural": plural_of(kind),
        "dependencies": json.dumps([f"kube-snapctl @ {origin}"] if (origin := _origin()) else []),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for template in resources.files("snapctl.cli").joinpath("project").iterdir():
            file_name = template.name.removesuffix(".in").replace("DOT", ".").replace("MODULE", module)
            (folder / file_name).write_text(Template(template.read_text()).substitute(values))
    except OSError as error:
        raise ConfigError(f"cannot write {folder}: {error.strerror}; choose another place") from None
    click.echo(f"Wrote {folder}/. Next:\n  cd {folder}\n  pip install -e '.[test]'\n  pytest")


def _origin() -> str | None:
    """The URL that this copy of snapctl was installed from, if its installer recorded one.

    A project must not require `kube-snapctl` by name alone: anyone could publish a package of that name.
    """
    origin = json.loads(metadata.distribution("kube-snapctl").read_text("direct_url.json") or "{}")
    if "vcs_info" in origin:
        return f"{origin['vcs_info']['vcs']}+{origin['url']}@{origin['vcs_info']['commit_id']}"
    return str(origin["url"]) if origin else None
