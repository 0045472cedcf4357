"""The listing of the Python API. It names no private module, so code may move behind the public names."""

import ast
import dataclasses
import inspect
import textwrap
from functools import cached_property
from importlib import import_module

import msgspec

import snapctl

MODULES = (
    "workqueue",
    "informers",
    "snapctl",
    "snapctl.testing",
    "snapctl.cli",
    "snapctl_controllers.api",
    "snapctl_controllers.drivers",
    "snapctl_controllers.locations",
    "snapctl_controllers.rules",
)
# The library hands these out. Their constructors take its private parts, and are not public.
_HANDED_OUT = ("Bucket", "Cache", "CachedKind", "Client", "Context", "Lister", "Runtime", "Subscription")
_PROTOCOLS = {
    f"__{name}__"
    for name in ("aenter", "aexit", "aiter", "bool", "call", "contains", "enter", "exit", "getitem", "iter", "len")
}


def listing():
    modules = map(import_module, MODULES)
    return describe({f"{each.__name__}.{name}": getattr(each, name) for each in modules for name in each.__all__})


def describe(exports):
    """The listing of some values, given by their dotted names."""
    packages = {name.partition(".")[0] for name in exports}
    found = {}
    for name, value in exports.items():
        if not (inspect.isclass(value) or inspect.isroutine(value)):
            found[name] = {"sort": "value", "value": _value(value)}
        elif _package(value) not in packages:
            found[name] = {"sort": "another package's", "value": f"{_package(value)}.{value.__name__}"}
        elif inspect.isclass(value):
            found[name] = _class(value, exports, packages)
            found |= {f"{name}.{member}": facts for member, facts in _members(value, packages).items()}
        else:
            found[name] = _function(value)
    return found


def _package(value):
    return value.__module__.partition(".")[0]


def _class(cls, exports, packages):
    """Its bases include its own names: a class that two modules export must stay one class."""
    bases = [name for name, value in exports.items() if any(value is base for base in cls.__mro__)]
    foreign = (base for base in cls.__mro__[:-1] if _package(base) not in packages and _is_public(base.__name__))
    bases += [f"{_package(base)}.{base.__name__}" for base in foreign]
    is_protocol = getattr(cls, "_is_protocol", False)
    required = _members(cls, packages) if is_protocol else getattr(cls, "__abstractmethods__", ())
    facts = {"sort": "class", "bases": sorted(bases), "required": sorted(required)}
    if issubclass(cls, msgspec.Struct):
        facts["parameters"] = _parameters(cls)
    elif cls.__name__ not in _HANDED_OUT and not is_protocol:
        if inspect.isfunction(cls.__init__):
            facts["parameters"] = _parameters(cls)
        elif cls.__init__ is object.__init__:
            facts["parameters"] = []
        else:
            facts["parameters"] = _parameters(lambda *arguments: None)  # as an exception takes them
    if issubclass(cls, snapctl.Resource) and cls is not snapctl.Resource:
        kind = snapctl.Kind.of(cls)
        facts["kind"] = f"{kind.api_version} {kind.name} {kind.plural} namespaced={kind.namespaced}"
    return facts


def _members(cls, packages):
    """Properties, fields and attributes are all one sort, since their readers cannot tell them apart."""
    is_struct = issubclass(cls, msgspec.Struct)
    options = cls.__struct_config__ if is_struct else getattr(cls, "__dataclass_params__", None)
    plain = {"sort": "attribute"} if options and options.frozen else {"sort": "attribute", "writable": True}
    found = {}
    for base in reversed(cls.__mro__):
        if _package(base) in packages:
            found |= dict.fromkeys([*inspect.get_annotations(base), *_set_on_self(base)], plain)
            found |= {name: _member(value, plain) for name, value in vars(base).items() if _is_public(name)}
    if is_struct and issubclass(cls, snapctl.Model):
        found |= _fields(msgspec.inspect.type_info(cls))
    return {name: facts for name, facts in found.items() if _is_public(name)}


def _is_public(name):
    return not name.startswith("_") or name in _PROTOCOLS


def _set_on_self(cls):
    if not any(inspect.isfunction(each) and each.__code__.co_filename[0] != "<" for each in vars(cls).values()):
        return []
    nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(cls))))
    stores = (node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store))
    return [node.attr for node in stores if ast.unparse(node.value) == "self"]


def _member(value, plain):
    if isinstance(value, property):
        return {"sort": "attribute", "writable": True} if value.fset else {"sort": "attribute"}
    if isinstance(value, cached_property):
        return {"sort": "attribute"}
    if isinstance(value, staticmethod | classmethod):
        return {**_function(value.__func__, skip=isinstance(value, classmethod)), "on the class": True}
    if inspect.isfunction(value):
        return _function(value, skip=1)
    return plain if inspect.isdatadescriptor(value) else {**plain, "value": _value(value)}


def _fields(info, prefix=""):
    """Nested ones too: a program reads `volume.spec.local` without naming the class of `spec`."""
    found = {}
    for field in getattr(info, "fields", ()):
        name = prefix + field.name
        found |= {name: {"sort": "attribute", "json": field.encode_name}} | _fields(field.type, f"{name}.")
    inner = [getattr(info, each, None) for each in ("type", "item_type", "value_type")]
    for each in filter(None, [*inner, *getattr(info, "types", ())]):
        found |= _fields(each, prefix)
    return found


def _function(function, skip=0):
    inner = inspect.unwrap(function)
    if inspect.iscoroutinefunction(function):
        sort = "async function"
    elif inspect.isasyncgenfunction(inner):
        sort = "async generator" if inspect.isasyncgenfunction(function) else "async context manager"
    else:
        sort = "function"
    return {"sort": sort, "parameters": _parameters(function)[skip:]}


def _parameters(function):
    fields = ()
    if inspect.isclass(function) and issubclass(function, msgspec.Struct):
        fields = msgspec.structs.fields(function)
    elif dataclasses.is_dataclass(function):
        fields = dataclasses.fields(function)
    factories = {field.name: field.default_factory for field in fields if callable(field.default_factory)}
    found = []
    for each in inspect.signature(function).parameters.values():
        found.append({"name": each.name, "kind": each.kind.name.lower().replace("_", " ")})
        if each.default is not each.empty:
            found[-1]["default"] = _value(factories[each.name]() if each.name in factories else each.default)
    return found


def _value(value):
    """Plain data is spelt out. Other values show only their sort, since their text may hold a private name."""
    if value is None or isinstance(value, str | bytes | int | float):
        return repr(value)
    if isinstance(value, list | tuple | dict | set | frozenset):
        return "a collection" if value else "empty"
    return "a function" if inspect.isroutine(value) else "an object"
