"""Makes a process die right after a write that no process has died after before."""

import asyncio
import os
import signal
import traceback
from collections import Counter
from pathlib import Path

from snapctl.client.http.transport import Transport
from snapctl_controllers.drivers.local.driver import LocalDriver

STORAGE_WRITES = ("create_volume", "create_snapshot", "delete_snapshot", "delete_volume")


class CrashPoints:
    """The test and the process share a folder. Each arming causes one crash at most.

    A write is known by its number within a life. If it is armed with `BY_CODE`, it is known by the calls that lead to
    it instead, so that one life can go through many crashes. `BY_OBJECT` adds the object's name to that, so that a
    life also crashes after the same write to its second claim.
    """

    BY_CODE, BY_OBJECT = "by code", "by object"

    def __init__(self, folder):
        self.folder = folder
        self._armed, self._visited = folder / "armed", folder / "visited"
        self._counts = Counter()

    @property
    def visited(self):
        return self._visited.read_text().splitlines() if self._visited.exists() else []

    def arm(self, life):
        self.folder.mkdir(exist_ok=True)
        self._armed.with_suffix(".draft").write_text(life)
        self._armed.with_suffix(".draft").replace(self._armed)

    def disarm(self):
        """False if the process was first, and crashes."""
        try:
            self._armed.unlink()
        except FileNotFoundError:
            return False
        return True

    async def live_through(self, replica, story, known_by):
        """Run the story, and start the replica again after each of its crashes."""
        life = asyncio.create_task(story)
        while not life.done() or not replica.alive:
            self.arm(known_by)
            await until_a_crash(replica, life)
            if not self.disarm():
                await replica.exit()
                replica.start()
        await life

    def install(self):
        send = Transport.send

        async def send_and_crash(transport, request):
            answer = await send(transport, request)
            if request.method != "GET" and "/events" not in request.path:
                # Such as "patch VolumeSnapshot", without the object's name.
                writer = (request.params or {}).get("fieldManager")
                write, _, name = request.action.rpartition(" ")
                self._after(write + (f" by {writer}" if writer else ""), name)
            return answer

        Transport.send = send_and_crash
        for name in STORAGE_WRITES:
            setattr(LocalDriver, name, self._crashing(name, getattr(LocalDriver, name)))

    def _crashing(self, name, call):
        async def call_and_crash(*arguments):
            result = await call(*arguments)
            self._after(name)
            return result

        return call_and_crash

    def _after(self, write, name=""):
        try:
            key = self._armed.read_text(), write
        except FileNotFoundError:
            return
        self._counts[key] += 1
        known_by = {self.BY_CODE: f"from {_callers()}", self.BY_OBJECT: f"of {name} from {_callers()}"}
        point = f"{write} {known_by.get(key[0], f'#{self._counts[key]}')}"
        if point not in self.visited and self.disarm():
            with self._visited.open("a") as visited:
                print(point, file=visited)
            os.kill(os.getpid(), signal.SIGKILL)


async def until_a_crash(replica, life):
    while replica.alive and not life.done():
        await asyncio.wait([life], timeout=0.02)


def _callers():
    frames = (each for each in traceback.extract_stack() if "snapctl_controllers" in each.filename)
    return " ".join(f"{Path(each.filename).stem}:{each.lineno}" for each in frames)
