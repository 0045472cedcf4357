"""Label selectors, with the API server's syntax and meaning."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import msgspec

MAX_LENGTH = 65536

LABEL_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_PREFIX = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_SPACE = " \t\r\n"
_GAP = f"[{_SPACE}]*+"
_WORD = f"[^{_SPACE}=!<>(),]"
_TERM = re.compile(
    rf"""{_GAP}(?: !{_GAP}(?P<absent>{_WORD}++)
                 | (?P<key>{_WORD}++){_GAP} (?: (?P<sign>==|=|!=|<|>){_GAP}(?P<value>{_WORD}*+)
                                              | (?P<word>in|notin){_GAP}\((?P<values>[^()]*+)\) )?
         ){_GAP}(?:,(?!\Z)|\Z)""",
    re.VERBOSE,
)
_SIGNS = {"=": "in", "==": "in", "!=": "notin", "<": "<", ">": ">"}
_OPERATORS = {
    "In": "in",
    "NotIn": "notin",
    "Exists": "exists",
    "DoesNotExist": "absent",
    "Lt": "<",
    "Gt": ">",
}


class _Expression(msgspec.Struct, forbid_unknown_fields=True):
    """One of the matchExpressions of a label selector in a spec."""

    key: str
    operator: str
    values: list[str] | None = None


# A misspelt field must not be skipped: what is left would select everything.
class _Spec(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    """A label selector as a spec holds it."""

    match_labels: dict[str, str] | None = None
    match_expressions: list[_Expression] | None = None


@dataclass(frozen=True, order=True)
class _Requirement:
    """One condition on a label. A selector matches if all its requirements do."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        prefix, slash, name = self.key.rpartition("/") if isinstance(self.key, str) else ("", "", "")
        if not LABEL_NAME.fullmatch(name) or (slash and not (len(prefix) <= 253 and _PREFIX.fullmatch(prefix))):
            raise ValueError(f"{self.key!r:.80} is not a label key; write one like app or example.com/tier")
        for value in self.values:
            if not isinstance(value, str) or (value and not LABEL_NAME.fullmatch(value)):
                raise ValueError(
                    f"label {self.key} cannot have the value {value!r:.80}; "
                    "write a string of at most 63 letters, digits, '-', '_' or '.'"
                )
        if self.operator in "<>" and (len(self.values) != 1 or _integer(self.values[0]) is None):
            raise ValueError(f"label {self.key} must be compared with one whole number")
        if self.operator in ("in", "notin") and not self.values:
            raise ValueError(f"label {self.key} needs at least one value to be compared with")
        if self.operator in ("exists", "absent") and self.values:
            raise ValueError(f"label {self.key} is only tested for being there; remove its values, or use In")

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "in":
                return value in self.values
            case "notin":
                return value not in self.values
            case "exists":
                return value is not None
            case "absent":
                return value is None
        if value is None or (number := _integer(value)) is None:
            return False
        return number < int(self.values[0]) if self.operator == "<" else number > int(self.values[0])

    def __str__(self) -> str:
        match self.operator, self.values:
            case "exists", _:
                return self.key
            case "absent", _:
                return f"!{self.key}"
            case operator, (value,):
                return f"{self.key}{ {'in': '=', 'notin': '!='}.get(operator, operator) }{value}"
        return f"{self.key} {self.operator} ({','.join(self.values)})"


@dataclass(frozen=True, init=False)
class Selector:
    """A label selector, from text (`"app=web,tier in (a,b)"`) or from labels that must all be equal.

    An empty one matches everything. Raises `ValueError` if it is not valid.
    """

    _requirements: tuple[_Requirement, ...]

    def __init__(self, labels: "Labels" = None) -> None:
        if isinstance(labels, Selector):
            requirements = list(labels._requirements)
        elif isinstance(labels, str):
            requirements = _parse(labels)
        elif labels is None or isinstance(labels, Mapping):
            requirements = [_Requirement(key, "in", (value,)) for key, value in (labels or {}).items()]
        else:
            raise TypeError(f'a {type(labels).__name__} is no label selector; write "app=web" or a dict of labels')
        object.__setattr__(self, "_requirements", tuple(sorted(set(requirements))))

    @classmethod
    def from_spec(cls, spec: Mapping[str, Any]) -> Self:
        """Read the `matchLabels` and `matchExpressions` of a selector as manifests write it."""
        try:
            parsed = msgspec.convert(spec, _Spec)
        except msgspec.ValidationError as error:
            problem = repr(str(error))[1:-1][:200]
            raise ValueError(f"cannot read the selector: {problem}; write matchLabels or matchExpressions") from None
        terms = [str(cls(parsed.match_labels))]
        for term in parsed.match_expressions or ():
            if term.operator not in _OPERATORS:
                raise ValueError(f"{term.operator!r:.80} is no operator; use {', '.join(_OPERATORS)}")
            terms.append(str(_Requirement(term.key, _OPERATORS[term.operator], tuple(sorted(set(term.values or ()))))))
        return cls(",".join(filter(None, terms)))

    def matches(self, labels: Mapping[str, str] | None) -> bool:
        """Whether an object with these labels is selected."""
        return all(requirement.matches(labels or {}) for requirement in self._requirements)

    def __bool__(self) -> bool:
        return bool(self._requirements)

    def __str__(self) -> str:
        return ",".join(map(str, self._requirements))

    def __repr__(self) -> str:
        return f"Selector({str(self)!r})"


Labels = str | Mapping[str, str] | Selector | None


def _integer(value: str) -> int | None:
    """The server compares 64-bit numbers."""
    return int(value) if value.isascii() and value.isdecimal() and int(value) < 2**63 else None


def _parse(text: str) -> list[_Requirement]:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"a label selector may have {MAX_LENGTH} characters, and this one has {len(text)}")
    text = text.strip(_SPACE)
    requirements = []
    position = 0
    while position < len(text):
        term = _TERM.match(text, position)
        if term is None:
            raise ValueError(
                f"cannot read the label selector at {text[position:][:80]!r}; "
                "write terms like app=web, tier!=db, env in (a,b) or !legacy, with commas between"
            )
        position = term.end()
        if term["absent"]:
            requirements.append(_Requirement(term["absent"], "absent"))
        elif term["sign"]:
            requirements.append(_Requirement(term["key"], _SIGNS[term["sign"]], (term["value"],)))
        elif term["word"]:
            values = sorted({value.strip(_SPACE) for value in term["values"].split(",")})
            requirements.append(_Requirement(term["key"], term["word"], tuple(values)))
        else:
            requirements.append(_Requirement(term["key"], "exists"))
    return requirements
