"""Writes the chart's CRDs, and what each built-in controller needs, from the code. `make generate` runs it."""

import shutil
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import yaml

from snapctl import Controller, Plugin
from snapctl.deploy.crds import crds_of
from snapctl.deploy.rbac import Grants, Manifest, grants_of, rules_of

FOLDER = Path(__file__).parent / "snapctl" / "generated"
_HEADER = "# Written by `make generate`. Do not edit.\n"

Controllers = Sequence[Controller[Any]]


def _plugins() -> dict[str, Plugin]:
    """Ours alone, and all of them: one that cannot be loaded must not drop out of the chart."""
    entries = distribution("kube-snapctl").entry_points.select(group="snapctl.controllers")
    return {entry.name: entry.load() for entry in entries}


def _switched_on(plugin: Plugin) -> dict[str, Controllers]:
    """Its controllers with each of the flags that are off by default."""
    return {flag.name: plugin.controllers({flag.name: True}) for flag in plugin.flags if flag.default is False}


def _grants(controllers: Controllers) -> Grants:
    merged: Grants = {}
    for namespace, grants in grants_of(controllers).items():
        for objects, verbs in grants.items():
            if namespace and objects.resource != "events":
                raise SystemExit(f"{objects.resource} are needed only in {namespace}; give the chart a Role for that")
            merged.setdefault(objects, set()).update(verbs)
    return merged


def _needs(grants: Grants, crds: dict[str, Manifest]) -> Manifest:
    used = {f"{resource}.{group}" for group, resource, _ in grants}
    return {"crds": sorted(used & crds.keys()), "rules": rules_of(grants)}


def _describe(plugin: Plugin, crds: dict[str, Manifest]) -> Manifest:
    always = _grants(plugin.controllers())
    flags = {}
    for flag, controllers in _switched_on(plugin).items():
        more = {key: left for key, verbs in _grants(controllers).items() if (left := verbs - always.get(key, set()))}
        if more:
            flags[flag] = _needs(more, crds)
    return {**_needs(always, crds), "flags": flags, "lease": plugin.lease}


def files() -> dict[str, str]:
    """The text of each generated file, by its path in FOLDER."""
    plugins = _plugins()
    variants = [each for plugin in plugins.values() for each in (plugin.controllers(), *_switched_on(plugin).values())]
    crds = {crd["metadata"]["name"]: crd for crd in crds_of([each for variant in variants for each in variant])}
    documents = {f"crds/{name}.yaml": crd for name, crd in crds.items()}
    documents["controllers.yaml"] = {name: _describe(plugin, crds) for name, plugin in plugins.items()}
    return {
        path: _HEADER + yaml.safe_dump(document, default_flow_style=None, width=120)
        for path, document in documents.items()
    }


def main() -> None:
    texts = files()
    shutil.rmtree(FOLDER, ignore_errors=True)
    for name, text in texts.items():
        path = FOLDER / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


if __name__ == "__main__":
    main()
