"""Finding misspelt fields in a stored object. Stork's CRDs store anything, and our types would silently drop it."""

from collections.abc import Iterator
from typing import Any

from msgspec import inspect as types

from snapctl import Client, Key, Kind, Resource, untyped


async def unknown_fields(obj: Resource, part: str, client: Client) -> list[str]:
    """Read the object live, and return the paths of the set fields in its top-level `part` that its type lacks."""
    kind = Kind.of(type(obj))
    raw = untyped(kind.api_version, kind.name, plural=kind.plural)
    stored = await client.get(raw, Key.of(obj))
    return list(_unknown(stored.get(part), types.type_info(type(getattr(obj, part))), part))


def _unknown(value: Any, of: types.Type, path: str) -> Iterator[str]:
    """Yield the paths within a JSON value that are set, and are not fields of the type `of`."""
    match of, value:
        case types.UnionType(), _:
            for option in of.types:
                yield from _unknown(value, option, path)
        case types.CollectionType(), list():
            for item in value:
                yield from _unknown(item, of.item_type, f"{path}[]")
        case types.StructType(), dict():
            known = {field.encode_name: field.type for field in of.fields}
            for name, item in value.items():
                if name in known:
                    yield from _unknown(item, known[name], f"{path}.{name}")
                elif item:
                    yield f"{path}.{name}"
