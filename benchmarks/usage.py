"""A process's memory and CPU, from /proc."""

import asyncio
import os
from pathlib import Path


def memory_mib(pid: int | str = "self", *, peak: bool = False) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:" if peak else "VmRSS:")[2].split()[0]) / 1024


def reset_peak() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


async def cpu_seconds_at_rest(pid: int) -> float:
    """`cpu_seconds`, once the process has been all but idle for a second."""
    last = cpu_seconds(pid)
    while True:
        await asyncio.sleep(1)
        last, before = cpu_seconds(pid), last
        if last - before < 0.015:
            return last
