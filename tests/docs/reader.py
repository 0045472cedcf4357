"""Following a page as its reader would. The marks on a code block say what to do with it:

- `file=NAME`: save it in the current folder.
- `sh`: run it, and fail if a command does. A `cd` holds for later blocks.
- `sh until=PATTERN`: leave it running in a terminal of its own, and go on once it prints that.
  Any `export` line that it has printed is pasted into later blocks.
- `output`: each line must be part of what the last `sh` block printed, spacing apart.
- `skip`: nothing.

Any other block is an error, so that none goes untested by oversight.
"""

import os
import re
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.support.processes import BIN, environment
from tests.support.programs import program_path

_TIMEOUT = 150


def follow(blocks, folder):
    """Returns the folder that the reader ends in."""
    with ExitStack() as stack:
        reader = _Reader(folder, stack)
        for block in blocks:
            reader.take(block)
        return reader.folder


class _Reader:
    def __init__(self, folder, stack):
        self.folder = folder
        self._stack = stack
        self._scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._pasted = []
        self._printed = ""
        path = os.pathsep.join([str(BIN), str(program_path("kubectl").parent), os.environ["PATH"]])
        self._environment = environment(PATH=path, KUBECACHEDIR=self._scratch / "kubectl")

    def take(self, block):
        if "skip" in block.marks:
            return
        if "file" in block.marks:
            (self.folder / block.marks["file"]).write_text(block.text)
        elif "output" in block.marks:
            for line in block.text.splitlines():
                assert " ".join(line.split()) in " ".join(self._printed.split()), f"no {line!r} in:\n{self._printed}"
        elif block.language != "sh":
            raise AssertionError(f"mark this block with file=NAME, output or skip:\n{block.text}")
        elif "until" in block.marks:
            self._leave_running(block.text, block.marks["until"])
        else:
            self._run(block.text)

    def _run(self, script):
        process, log = self._start(f'{script}pwd > "{self._scratch}/folder"')
        code = process.wait(_TIMEOUT)
        self._printed = log.read_text()
        assert code == 0, f"{script}ended with {code}:\n{self._printed}"
        self.folder = Path((self._scratch / "folder").read_text().rstrip("\n"))

    def _leave_running(self, script, pattern):
        process, log = self._start(script)
        deadline = time.monotonic() + _TIMEOUT
        while not re.search(pattern, printed := log.read_text()):
            assert process.poll() is None and time.monotonic() < deadline, f"{script}only said:\n{log.read_text()}"
            time.sleep(0.05)
        self._printed = printed
        self._pasted += re.findall(r"^export .*", printed, re.MULTILINE)

    def _start(self, script):
        with tempfile.NamedTemporaryFile(dir=self._scratch, delete=False) as log:
            process = subprocess.Popen(
                ["bash", "-e", "-o", "pipefail", "-c", "\n".join([*self._pasted, script])],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=self._environment,
                start_new_session=True,
            )
        self._stack.callback(_end, process)
        return process, Path(log.name)


def _end(process):
    for number in (signal.SIGTERM, signal.SIGKILL):
        if process.poll() is None:
            os.killpg(process.pid, number)
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
