"""The public API as text that is the same on every Python that we support."""

import ast
import collections.abc
import dataclasses
import inspect
import textwrap
import types
import typing
from functools import cached_property
from importlib import import_module

import msgspec

import snapctl
from snapctl.model.resource import Declaration
from snapctl_controllers.api.locations import Confidential
from snapctl_controllers.common.errors import FatalError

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
# A public class is listed with the base of these instead.
_PRIVATE_BASES = (Confidential, FatalError)
_PROTOCOLS = (
    "__aenter__",
    "__aexit__",
    "__bool__",
    "__call__",
    "__enter__",
    "__exit__",
    "__getitem__",
    "__iter__",
    "__len__",
)


def exports(module):
    loaded = import_module(module)
    return {name: getattr(loaded, name) for name in sorted(loaded.__all__)}


def listing():
    lines = ["# The public API. After a change that is meant, run: UPDATE=1 pytest tests/test_public_api.py"]
    for module in MODULES:
        lines += ["", f"[{module}]"]
        for name, value in exports(module).items():
            lines += _describe(name, value)
    return "\n".join(lines) + "\n"


def members(cls):
    """The lines for each public member, those that come from our base classes included."""
    found = {}
    for base in filter(_is_ours, reversed(cls.__mro__)):
        found |= {name: [name] for name in _set_by_constructor(base)}
        annotations = inspect.get_annotations(base).items()
        found |= {name: [f"{name}: {_type(of)}"] for name, of in annotations if _is_public(name)}
        for name, value in vars(base).items():
            if _is_public(name) and not isinstance(value, types.MemberDescriptorType):
                found[name] = _member(name, value, found.get(name, [name])[0])
    if issubclass(cls, snapctl.Model):
        for field in msgspec.structs.fields(cls):
            found[field.name] = [f"{field.name}: {_type(field.type)}  # {field.encode_name}"]
    return {name: found[name] for name in sorted(found) if _is_public(name)}


def _is_public(name):
    return not name.startswith("_") or name in _PROTOCOLS


def _is_ours(value):
    return value.__module__.partition(".")[0] in {module.partition(".")[0] for module in MODULES}


def _describe(name, value):
    if not callable(value):
        return [f"{name} = {value!r}"]
    if not _is_ours(value):
        return [f"{name} = {value.__module__.partition('.')[0]}.{value.__name__}"]
    if not inspect.isclass(value):
        return _function(name, value)
    bases = [base for base in vars(value).get("__orig_bases__", value.__bases__) if base is not object]
    bases = [base.__base__ if base in _PRIVATE_BASES else base for base in bases]
    shown = ", ".join(text for text in map(_type, bases) if not text.startswith("_"))
    body = [*_class_options(value), *_constructor(value), *(line for each in members(value).values() for line in each)]
    return [f"class {name}({shown})".removesuffix("()"), *(f"    {line}" for line in body)]


def _class_options(cls):
    if cls is snapctl.Resource:
        yield f"class keywords: {', '.join(field.name for field in dataclasses.fields(Declaration))}"
    elif hasattr(cls, "__declaration__"):
        kind = snapctl.Kind.of(cls)
        yield f"kind: {kind.api_version} {kind.name}, {kind.plural}, namespaced={kind.namespaced}"


def _constructor(cls):
    if issubclass(cls, msgspec.Struct):
        return [f"def __init__{_signature(inspect.signature(cls))}"]
    is_protocol = typing.Protocol in cls.__bases__
    if cls.__name__ in _HANDED_OUT or is_protocol or not inspect.isfunction(cls.__init__):
        return []
    return _function("__init__", cls.__init__)


def _set_by_constructor(cls):
    if "__init__" not in vars(cls) or dataclasses.is_dataclass(cls):
        return []
    nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(cls))))
    stores = (node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store))
    return [node.attr for node in stores if ast.unparse(node.value) == "self"]


def _member(name, value, declared):
    if isinstance(value, property | cached_property):
        getter = value.fget if isinstance(value, property) else value.func
        return [f"property {name}: {_type(inspect.signature(getter).return_annotation)}"]
    prefix = "abstract " if getattr(value, "__isabstractmethod__", False) else ""
    if isinstance(value, staticmethod | classmethod):
        prefix, value = f"{prefix}{type(value).__name__} ", value.__func__
    if inspect.isfunction(value):
        return [prefix + line for line in _function(name, value)]
    return [f"{declared} = {_value(value)}"]


def _function(name, function):
    head = "async def" if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function) else "def"
    if inspect.isasyncgenfunction(getattr(function, "__wrapped__", None)):
        head = "asynccontextmanager"
    forms = [function] if name == "__init__" else [*typing.get_overloads(function), function]
    return [f"{head} {name}{_signature(inspect.signature(form))}" for form in forms]


class _Text(str):
    __repr__ = str.__str__


def _signature(signature):
    def text(show, value):
        return value if value is signature.empty else _Text(show(value))

    parameters = [
        each.replace(annotation=text(_type, each.annotation), default=text(_value, each.default))
        for each in signature.parameters.values()
    ]
    return str(signature.replace(parameters=parameters, return_annotation=text(_type, signature.return_annotation)))


def _value(value):
    return value.__name__ if inspect.isfunction(value) else repr(value)


def _type(of):
    """Aliases are spelt out, and modules left out: the standard library moves its classes between versions."""
    origin, arguments = typing.get_origin(of), typing.get_args(of)
    if of is None or of is types.NoneType:
        return "None"
    if isinstance(of, str | typing.ForwardRef):
        return getattr(of, "__forward_arg__", of)
    if origin in (typing.Union, types.UnionType):
        return " | ".join(map(_type, arguments))
    if origin is typing.Literal:
        return f"Literal[{', '.join(map(repr, arguments))}]"
    if origin is typing.Annotated:
        return _type(arguments[0])
    if origin is collections.abc.Callable and isinstance(arguments[0], list):
        return f"Callable[[{', '.join(map(_type, arguments[0]))}], {_type(arguments[1])}]"
    if arguments:
        return f"{_type(origin)}[{', '.join(map(_type, arguments))}]"
    return "..." if of is Ellipsis else of.__name__
