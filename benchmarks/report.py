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


def target(what: str, value: float, *, at_most: float | None = None, at_least: float | None = None) -> None:
    met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
    bound = f"at least {at_least:g}" if at_most is None else f"at most {at_most:g}"
    print(f"{'met   ' if met else 'MISSED'} {what}: {_rounded(value)} ({bound})", flush=True)


def _rounded(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"
