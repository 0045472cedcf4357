import asyncio
import os
import platform
from pathlib import Path

import click
import structlog

import snapctl
from benchmarks import (
    admission,
    imported,
    local_driver,
    operating,
    queue,
    restart,
    scale,
    shard_memory,
    shards,
    snapshots,
    transfer,
    watching,
)

_PARTS = (
    "queue",
    "watching",
    "scale",
    "operator",
    "shards",
    "shard-memory",
    "snapshots",
    "restart",
    "admission",
    "imported",
    "local-driver",
    "transfer",
)


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option("--upstream", type=click.Path(exists=True, path_type=Path), help="Upstream's snapshot-controller.")
@click.option("--rounds", default=3, show_default=True, help="Each figure is the median of this many.")
def main(parts: tuple[str, ...], upstream: Path | None, rounds: int) -> None:
    """Run PARTS, by default all of them."""
    snapctl.configure_logging()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("error"))
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    runs = {
        "queue": lambda: queue.run(rounds),
        "watching": lambda: watching.run(rounds),
        "scale": lambda: scale.run(rounds),
        "operator": lambda: operating.run(rounds),
        "shards": lambda: shards.run(rounds),
        "shard-memory": shard_memory.run,
        "snapshots": lambda: snapshots.run(rounds, upstream),
        "restart": restart.run,
        "admission": lambda: admission.run(rounds),
        "imported": lambda: imported.run(rounds),
        "local-driver": lambda: local_driver.run(rounds),
        "transfer": lambda: transfer.run(rounds),
    }
    for part in parts or _PARTS:
        asyncio.run(runs[part]())


main()
