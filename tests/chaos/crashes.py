"""Makes a process die right after a write that no process has died after before."""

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
    it instead, so that one life can go through many crashes.
    """

    BY_CODE = "by code"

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

    def install(self):
        send = Transport.send

        async def send_and_crash(transport, request):
            answer = await send(transport, request)
            if request.method != "GET" and "/events" not in request.path:
                # Such as "patch VolumeSnapshot", without the object's name.
                writer = (request.params or {}).get("fieldManager")
                self._after(request.action.rpartition(" ")[0] + (f" by {writer}" if writer else ""))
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

    def _after(self, write):
        try:
            key = self._armed.read_text(), write
        except FileNotFoundError:
            return
        self._counts[key] += 1
        point = f"{write} from {_callers()}" if key[0] == self.BY_CODE else f"{write} #{self._counts[key]}"
        if point not in self.visited and self.disarm():
            with self._visited.open("a") as visited:
                print(point, file=visited)
            os.kill(os.getpid(), signal.SIGKILL)


def _callers():
    frames = (each for each in traceback.extract_stack() if "snapctl_controllers" in each.filename)
    return " ".join(f"{Path(each.filename).stem}:{each.lineno}" for each in frames)
