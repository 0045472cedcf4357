"""Listings of what programs rely on, and how two of them are compared.

A listing maps each name to its facts. A later one may add names and facts, but must keep the earlier ones.
"""

import json

POSITIONAL = ("positional only", "positional or keyword")
NAMED = ("positional or keyword", "keyword only")


def read(path):
    return json.loads(path.read_text())


def write(path, listing):
    """One name a line, so that grep shows its facts."""
    lines = (f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in sorted(listing.items()))
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def breaks(released, today):
    """One sentence for each way in which today's listing would fail a program that fits the released one."""
    found = []
    for name, facts in released.items():
        if name not in today:
            found.append(f"{name} is gone")
            continue
        for fact, old in facts.items():
            found += [f"{name}: {text}" for text in _fact_breaks(fact, old, today[name].get(fact))]
    return found


def _fact_breaks(fact, old, new):
    if fact == "parameters" and new is not None:
        return list(_parameter_breaks(old, new))
    if fact == "required" and new is not None:  # the one list that may shrink, and not grow
        return [f"{each} is now required" for each in new if each not in old]
    if isinstance(old, list) and isinstance(new, list):
        return [f"{each} is gone from its {fact}" for each in old if each not in new]
    return [] if old == new else [f"{fact} was {old!r}, and is {new!r}"]


def _parameter_breaks(old, new):
    matched = []
    for place, before in enumerate(old):
        name, kind = before["name"], before["kind"]
        if kind == "positional only":
            candidates = [each for each in new[place : place + 1] if each["kind"] in POSITIONAL]
        elif kind in NAMED:
            candidates = [each for each in new if each["name"] == name]
        else:
            candidates = [each for each in new if each["kind"] == kind]
        if not candidates:
            yield f"parameter {name} is gone"
            continue
        matched.append(after := candidates[0])
        if after["kind"] not in (kind, "positional or keyword"):
            yield f"parameter {name} is now {after['kind']}"
        elif kind in (*POSITIONAL, "var positional") and new.index(after) != place:
            yield f"parameter {name} has moved"
        if "default" in before and after.get("default") != before["default"]:
            yield f"parameter {name} had the default {before['default']}, and has {after.get('default', 'none')}"
    for each in new:
        if each not in matched and "default" not in each and not each["kind"].startswith("var "):
            yield f"parameter {each['name']} is new and has no default"
