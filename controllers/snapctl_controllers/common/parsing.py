"""Parsing the values that people type into annotations and parameters. Each ValueError names the fix."""

import re
from datetime import timedelta
from typing import Any

import yaml

from snapctl import parse_duration
from snapctl_controllers.api.snapshots import DeletionPolicy

MAX_YAML_BYTES = 16 * 1024
_MAX_DEPTH = 8


def delete_or_retain(text: str, field: str, default: DeletionPolicy) -> DeletionPolicy:
    """Parse Delete or Retain, in any letter case. `field` is what the error calls the value."""
    match text.strip().lower():
        case "":
            return default
        case "delete":
            return "Delete"
        case "retain":
            return "Retain"
    raise ValueError(f"{field} is {text[:60]!r}; write Delete or Retain")


def is_off(text: str) -> bool:
    """Whether the text is one of the words that turn a setting off, such as false or no."""
    return text.strip().lower() in ("false", "no", "off", "none", "disabled")


def parse_switch(text: str, field: str, default: bool) -> bool:
    """Parse true or false, or a word such as yes or off."""
    if not text.strip():
        return default
    if not is_off(text) and text.strip().lower() not in ("true", "yes", "on", "enabled"):
        raise ValueError(f"{field} is {text[:60]!r}; write true or false")
    return not is_off(text)


def parse_percent(text: str, field: str) -> int:
    """Parse a share such as 10%. No text, true and all mean 100."""
    if text.strip().lower() in ("", "true", "yes", "all"):
        return 100
    found = re.fullmatch(r"([0-9]{1,3}) ?%?", text.strip())
    if not (found and 1 <= int(found[1]) <= 100):
        raise ValueError(f"{field} is {text[:60]!r}; write a whole percentage from 1% to 100%")
    return int(found[1])


def parse_days_or_duration(text: str, field: str) -> timedelta:
    """Parse a number of days such as 30d, or a duration such as 12h."""
    if days := re.fullmatch(r"([0-9]{1,5}) ?d(ays?)?", text.strip().lower()):
        return timedelta(days=int(days[1]))
    try:
        return timedelta(seconds=int(parse_duration(text)))
    except ValueError:
        raise ValueError(f"{field} is {text[:60]!r}; write it like 30d, 12h or 0") from None


def load_yaml(text: str) -> Any:
    """Parse YAML into maps, lists and strings only, so that `010` and `no` stay as typed and no tag runs code."""
    if len(text) > MAX_YAML_BYTES or len(text.encode(errors="replace")) > MAX_YAML_BYTES:
        raise ValueError(f"it is longer than {MAX_YAML_BYTES // 1024} KiB; shorten it")
    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH or isinstance(event, yaml.AliasEvent):
                raise ValueError("it uses YAML aliases or deep nesting; write plain name: value lines")
        return _to_builtins(yaml.compose(text, yaml.BaseLoader))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise ValueError(f"it is not valid YAML{where}; write name: value lines, indented with spaces") from None


def _to_builtins(node: yaml.Node | None) -> Any:
    """Convert a YAML node to dicts, lists and strings. Null becomes ""."""
    if isinstance(node, yaml.SequenceNode):
        return [_to_builtins(item) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        mapping = {str(_to_builtins(key)): _to_builtins(value) for key, value in node.value}
        if len(mapping) < len(node.value):
            raise ValueError("it gives a name twice; keep one")
        return mapping
    return "" if node is None or (node.value in ("null", "~") and not getattr(node, "style", None)) else node.value


def string_map(value: Any, what: str) -> dict[str, str]:
    """Check that a value from `load_yaml` is a map of strings, or empty, and return it as a dict."""
    if value != "" and not (isinstance(value, dict) and all(isinstance(item, str) for item in value.values())):
        raise ValueError(f"{what} must be name: value lines")
    return dict(value)
