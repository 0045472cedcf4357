"""Linux namespaces in which a node can change nothing on the host, and reach nothing outside."""

import ctypes
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

# IDs 0 to 65535 inside are these outside. No distribution hands out this range, and it has no privileges.
FIRST_ID = 1_900_000_000
_ENVIRONMENT = {"PATH": "/opt/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/run"}
_CLONE_NEWNET = 0x40000000
_SET_UP = """
for folder in /run /tmp /opt /var/lib /var/log /var/tmp /dev/shm; do mount -t tmpfs -o mode=755 tmpfs $folder; done
mount --make-rshared /
hostname "$0"
"""


@contextmanager
def _holding(*command, set_up="", argument="sh"):
    """A process that keeps its namespaces alive until our end of its stdin closes, however we end."""
    script = f"set -e; {set_up}\necho; cat; exit"  # the shell stays, to reap orphans
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    arguments = [*command, "sh", "-c", script, argument]
    with subprocess.Popen(arguments, env=_ENVIRONMENT, cwd="/", start_new_session=True, **pipes) as process:
        assert process.stdout.readline(), f"{command[0]} failed; this needs root, and user namespaces"
        yield process.pid


class Network:
    """A user namespace, and a network namespace with no way out."""

    def __init__(self, pid):
        self.enter = ["nsenter", f"--target={pid}", "--user", "--net"]

    @contextmanager
    def machine(self, hostname):
        """Its own processes and mounts on this network. On exit they all end, and all that they wrote is gone."""
        unshare = ["unshare", "--mount", "--uts", "--ipc", "--pid", "--fork", "--mount-proc"]
        with _holding(*self.enter, *unshare, set_up=_SET_UP, argument=hostname) as pid:
            machine = Machine(pid)
            yield machine
        for server in machine.servers:
            server.wait(30)


@contextmanager
def isolated_network():
    """Move this thread, and the threads and processes that it starts, onto a new `Network`."""
    with _holding("unshare", "--user", "--net") as pid, open("/proc/thread-self/ns/net") as outside:
        for name in ("uid_map", "gid_map"):
            Path(f"/proc/{pid}/{name}").write_text(f"0 {FIRST_ID} 65536")
        with open(f"/proc/{pid}/ns/net") as inside:
            _join(inside)
        try:
            yield Network(pid)
        finally:
            _join(outside)


def _join(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), f"cannot join a network namespace: {os.strerror(ctypes.get_errno())}")


class Machine:
    """Runs programs as its root. It sees the host's files as any stranger would, and writes only to memory."""

    def __init__(self, pid):
        shared = ["--user", "--net", "--mount", "--uts", "--ipc", f"--pid=/proc/{pid}/ns/pid_for_children"]
        self._enter = ["nsenter", f"--target={pid}", *shared]
        self.root = Path(f"/proc/{pid}/root")
        """Its files, for reading."""
        self.servers = []

    def run(self, *command, stdin=subprocess.DEVNULL):
        arguments = [*self._enter, *map(str, command)]
        result = subprocess.run(arguments, stdin=stdin, capture_output=True, text=True, env=_ENVIRONMENT, timeout=300)
        assert result.returncode == 0, f"{command}: {result.stderr}"
        return result.stdout

    def start(self, *command, log):
        with log.open("ab") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            server = subprocess.Popen([*self._enter, *command], env=_ENVIRONMENT, start_new_session=True, **streams)
        self.servers.append(server)
        return server

    def put(self, source, folder):
        """Copy a file in. The mapped user cannot read what is in a home folder."""
        with source.open("rb") as file:
            script = 'mkdir -p "$0" && cat > "$0/$1" && chmod 755 "$0/$1"'
            self.run("sh", "-c", script, folder, source.name, stdin=file)
