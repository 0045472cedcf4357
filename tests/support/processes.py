"""Running our commands as a user would."""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

BIN = Path(sys.executable).parent


def environment(**variables):
    """Nothing in it leads to the user's own cluster or collector."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("KUBECONFIG", "KUBERNETES_", "OTEL_"))
    }
    return {**inherited, "KUBECONFIG": os.devnull, **{name: str(value) for name, value in variables.items()}}


def run(*arguments, program="snapctl", cwd=None, timeout=120, **variables):
    command = [BIN / program, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, timeout=timeout, env=environment(**variables)
    )


async def run_async(*arguments, **options):
    return await asyncio.to_thread(run, *arguments, **options)


class Running:
    def __init__(self, process, log):
        self.process = process
        self._log = log

    @property
    def output(self):
        return self._log.read_text()

    async def said(self, pattern, timeout=90):
        async with asyncio.timeout(timeout):
            while True:
                ended = self.process.poll() is not None
                if found := re.search(pattern, self.output):
                    return found
                assert not ended, f"it ended without saying {pattern!r}:\n{self.output}"
                await asyncio.sleep(0.05)

    async def ended(self, timeout=60):
        return await asyncio.to_thread(self.process.wait, timeout)


@asynccontextmanager
async def started(*arguments, program="snapctl", cwd=None, **variables):
    with tempfile.NamedTemporaryFile() as log:
        command = [BIN / program, *map(str, arguments)]
        process = subprocess.Popen(
            command, stdout=log, stderr=log, cwd=cwd, env=environment(**variables), start_new_session=True
        )
        running = Running(process, Path(log.name))
        try:
            yield running
        finally:
            process.kill()
            process.wait()
            print(running.output)


def in_session_of(process):
    """The live processes that descend from one made by `started`."""
    members = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, _, session = stat.read_text().rpartition(")")[2].split()[:4]
        except (OSError, ValueError):
            continue
        if int(session) == process.pid and state != "Z":
            members.append(int(stat.parent.name))
    return members
