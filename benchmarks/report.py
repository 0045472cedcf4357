"""Tables of medians, and ratios against their targets."""

from collections.abc import Mapping, Sequence
from statistics import median

Figures = dict[str, float]


def medians(rounds: Sequence[Figures]) -> Figures:
    return {name: median(each[name] for each in rounds) for name in rounds[0]}


def table(title: str, rows: Mapping[str, Figures]) -> None:
    columns = list(next(iter(rows.values())))
    print(f"\n{title}\n\n| | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for name, figures in rows.items():
        print(f"| {name} | {' | '.join(_rounded(figures[column]) for column in columns)} |")
    print(flush=True)


def ranges(title: str, rounds: Sequence[Figures]) -> None:
    print(f"\n{title}\n\n| | median | least | most |\n|---|---|---|---|")
    for name in rounds[0]:
        values = [each[name] for each in rounds]
        print(f"| {name} | {' | '.join(_rounded(pick(values)) for pick in (median, min, max))} |")
    print(flush=True)


def ratios(ours: Sequence[Figures], theirs: Sequence[Figures], figure: str) -> list[float]:
    """The ratio of one figure in each round."""
    return [mine[figure] / other[figure] for mine, other in zip(ours, theirs, strict=True)]


def target(
    what: str, measured: float | list[float], *, at_most: float | None = None, at_least: float | None = None
) -> None:
    """Judge a value, or the median of several."""
    values = measured if isinstance(measured, list) else [measured]
    value = median(values)
    met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
    bound = f"at least {at_least:g}" if at_most is None else f"at most {at_most:g}"
    spread = f", from {_rounded(min(values))} to {_rounded(max(values))}" if len(values) > 1 else ""
    print(f"{'met   ' if met else 'MISSED'} {what}: {_rounded(value)}{spread} ({bound})", flush=True)


def _rounded(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"
