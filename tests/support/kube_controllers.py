"""Kubernetes' own controllers that the control plane leaves out, for the length of one test."""

import os
import subprocess
from contextlib import contextmanager

from snapctl.testing import find_program


@contextmanager
def running_kube_controllers(cluster, *names):
    """Run a second kube-controller-manager with only these, such as "statefulset". It takes a control plane too."""
    plane = getattr(cluster, "control_plane", cluster)
    command = [
        find_program("kube-controller-manager"),
        f"--kubeconfig={plane.kubeconfig}",
        f"--controllers={','.join(f'{name}-controller' for name in names)}",
        "--secure-port=0",
        "--leader-elect=false",
        "--kube-api-qps=500",
        "--kube-api-burst=1000",
    ]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(command, env={"PATH": os.defpath}, **quiet) as process:
        try:
            yield
        finally:
            process.kill()
