"""`Quantity`: an amount of storage, memory or CPU, as Kubernetes writes it."""

import math
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any, Self

PATTERN = r"^([+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$"
MAX_LENGTH = 64

_BINARY = {f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", 1)}
_DECIMAL = {suffix: Fraction(1000) ** power for power, suffix in enumerate([*"num", "", *"kMGTPE"], -3)}
_UNITS = _BINARY | _DECIMAL
_QUANTITY = re.compile(PATTERN)

Number = int | float | Decimal | Fraction


class Quantity(str):
    """An amount such as `10Gi` or `500m`, which compares by its value. Use it as the type of a field.

        Quantity("1Gi") == Quantity("1024Mi")  # True
        Quantity("2G") < "2Gi"  # True
        Quantity("1Gi") * 2 + "512Mi"  # Quantity('2560Mi')
        int(Quantity("1Ki")), float(Quantity("500m"))  # 1024, 0.5

    It is also the text as it was written, so it goes into manifests and official models as it is.
    """

    _value: Fraction

    def __new__(cls, amount: "str | Number") -> Self:
        if isinstance(amount, bool) or not isinstance(amount, str | Number):
            raise TypeError(f"a quantity is text or a number, not a {type(amount).__name__}")
        text = str.__str__(amount) if isinstance(amount, str) else _written(Fraction(str(amount)), binary=False)
        parts = _QUANTITY.fullmatch(text) if len(text) <= MAX_LENGTH else None
        if parts is None:
            raise ValueError(f"{text[:MAX_LENGTH]!r} is no quantity; write one like 10Gi, 500M, 2 or 250m")
        suffix = parts[2] or ""
        quantity = super().__new__(cls, text)
        unit = _UNITS[suffix] if suffix in _UNITS else Fraction(10) ** int(suffix[1:])
        quantity._value = Fraction(Decimal(parts[1])) * unit
        return quantity

    def __repr__(self) -> str:
        return f"Quantity({str(self)!r})"

    def __int__(self) -> int:
        """Rounded away from zero, as Kubernetes does."""
        return math.ceil(self._value) if self._value > 0 else math.floor(self._value)

    def __float__(self) -> float:
        return float(self._value)

    def __hash__(self) -> int:
        return hash(self._value)

    def __eq__(self, other: object) -> bool:
        try:
            return self._compare(operator.eq, other)
        except (TypeError, ValueError):
            return False

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __lt__(self, other: "str | Number") -> bool:
        return self._compare(operator.lt, other)

    def __le__(self, other: "str | Number") -> bool:
        return self._compare(operator.le, other)

    def __gt__(self, other: "str | Number") -> bool:
        return self._compare(operator.gt, other)

    def __ge__(self, other: "str | Number") -> bool:
        return self._compare(operator.ge, other)

    def __add__(self, other: "str | Number") -> "Quantity":
        return self._like_this(self._value + Quantity(other)._value)

    def __radd__(self, other: Number) -> "Quantity":
        """For `sum`. Text in front of a quantity stays text, as in `"size=" + quantity`."""
        return NotImplemented if isinstance(other, str) else self + other

    def __sub__(self, other: "str | Number") -> "Quantity":
        return self._like_this(self._value - Quantity(other)._value)

    def __mul__(self, factor: Number) -> "Quantity":  # type: ignore[override]
        return self._like_this(self._value * Fraction(str(factor)))

    __rmul__ = __mul__  # type: ignore[assignment]

    def _compare(self, holds: Callable[[Fraction, Fraction], bool], other: Any) -> bool:
        return holds(self._value, (other if isinstance(other, Quantity) else Quantity(other))._value)

    def _like_this(self, value: Fraction) -> "Quantity":
        return Quantity(_written(value, binary=self.endswith("i")))


def _written(value: Fraction, *, binary: bool) -> str:
    """A value as a whole number of the largest unit that allows it, rounded up to the smallest unit."""
    if not value:
        return "0"
    units = [*_DECIMAL.items(), *(_BINARY.items() if binary else ())]
    suffix = next((suffix for suffix, unit in reversed(units) if value % unit == 0), "n")
    return f"{math.ceil(value / _UNITS[suffix])}{suffix}"
