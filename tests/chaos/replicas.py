"""Controller processes, each behind a relay of its own, and restarted as a kubelet would."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.processes import environment


@contextmanager
def running_launcher():
    with subprocess.Popen(
        [sys.executable, "-m", "tests.chaos.launcher"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        cwd=Path(__file__).parents[2],
        env=environment(),
        start_new_session=True,
    ) as launcher:
        yield launcher


class Replica:
    def __init__(self, name, launcher, relay, folder, flags, breakage=None, crashes=None):
        self.name, self.relay, self.log = name, relay, folder / f"{name}.log"
        self._launcher, self._report = launcher, folder / f"{name}.json"
        self._order = {
            "arguments": ["run", f"--kubeconfig={relay.kubeconfig}", *flags],
            "log": str(self.log),
            "report": str(self._report),
            "breakage": breakage,
            "crashes": crashes and str(crashes.folder),
        }
        self._asking = asyncio.Lock()
        self.starts = 0
        self.start()

    @property
    def alive(self):
        with suppress(ProcessLookupError):
            return os.getsid(self._pid) == self._launcher.pid  # else the number is another's by now
        return False

    def start(self):
        print(json.dumps(self._order), file=self._launcher.stdin, flush=True)
        self._pid = int(self._launcher.stdout.readline())
        self.starts += 1
        self.started_at = time.monotonic()

    def signal(self, number):
        if self.alive:
            with suppress(ProcessLookupError):
                os.kill(self._pid, number)

    async def kill(self):
        self.signal(signal.SIGKILL)
        await self.exit()

    async def exit(self):
        """Wait until the present process is gone."""
        starts = self.starts
        while self.alive and self.starts == starts:
            await asyncio.sleep(0.01)

    async def keep_running(self):
        while True:
            await asyncio.sleep(0.5)
            if not self.alive:
                self.start()

    async def report(self):
        """What the process says of itself, once it has started."""
        async with self._asking, asyncio.timeout(90):
            while True:
                self._report.unlink(missing_ok=True)
                self.signal(signal.SIGUSR1)
                for _ in range(20):
                    await asyncio.sleep(0.025)
                    if self._report.exists() and (report := json.loads(self._report.read_text()))["started"]:
                        return report
