"""Checking a kind's conversion functions on generated objects."""

from collections.abc import Iterator
from itertools import permutations
from random import Random
from typing import Any

import yaml

from snapctl.model.codec import from_json
from snapctl.model.kind import Kind
from snapctl.model.resource import Resource
from snapctl.model.schema import schema_of
from snapctl.testing.examples import example_of
from snapctl.webhooks import parking
from snapctl.webhooks.conversion import Converter
from snapctl.webhooks.merging import json_patch


def check_round_trips(resource: type[Resource], *, examples: int = 200, seed: int = 0) -> set[str]:
    """Convert generated objects between every two versions of a kind and back. Raises AssertionError on a fault.

        def test_conversion():
            assert check_round_trips(Site) == {"v1:spec.checkEvery"}

    It fails if `up` or `down` raises, gives different results for one input, or gives what its version does not admit.
    It returns the fields that your functions lost at least once, and that were parked. CEL rules are not applied.
    """
    __tracebackhide__ = True
    classes = [resource, *(each.resource for each in resource.__declaration__.also_serves)]
    if len(classes) < 2:
        raise ValueError(f"{resource.__name__} has one version; pass the class that has also_serves=")
    converter, chance, lost = Converter(resource), Random(seed), set[str]()
    for source, target in permutations(classes, 2):
        schema, kind = schema_of(source), Kind.of(source)
        head = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": "example"}}
        for obj in [example_of(schema, chance) | head for _ in range(examples)]:
            try:
                lost.update(_round_trip(converter, obj, target))
            except Exception as error:
                problem = f"{source.__name__} to {target.__name__} and back: {type(error).__name__}: {error}"
                raise AssertionError(f"{problem}\nThe object was:\n{yaml.safe_dump(obj)}") from error
    return lost


def _round_trip(converter: Converter, obj: dict[str, Any], target: type[Resource]) -> Iterator[str]:
    """Check one object, and yield the fields that had to be parked."""
    there, again = (converter.convert(obj, Kind.of(target).api_version) for _ in range(2))
    for step in json_patch(there, again):
        raise ValueError(f"two calls gave different values of {step['path']}")
    from_json(target, there)
    back = converter.convert(there, obj["apiVersion"])
    for step in json_patch(obj, {**back, "metadata": obj["metadata"]}):
        raise ValueError(f"{step['path']} has changed")
    if parked := parking.take(dict(there["metadata"].get("annotations", {}))).get(obj["apiVersion"]):
        version = obj["apiVersion"].rpartition("/")[2]
        yield from (f"{version}:{path}" for path in _lost_paths(parked.original, parked.converted, ""))


def _lost_paths(original: Any, converted: Any, path: str) -> Iterator[str]:
    """The fields that did not come back, leaving aside empty ones and a quantity's number that came back as text."""
    if isinstance(original, dict) and isinstance(converted, dict):
        for key, value in original.items():
            yield from _lost_paths(value, converted.get(key), f"{path}.{key}".lstrip("."))
    elif isinstance(original, list) and isinstance(converted, list) and len(original) == len(converted):
        for pair in zip(original, converted, strict=True):
            yield from _lost_paths(*pair, f"{path}[]")
    elif converted not in (original, str(original)) and not (converted is None and original in ("", [], {})):
        yield path
