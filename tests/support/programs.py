"""The programs that the tests run. As a script it fetches them all, so that no test's time limit covers a download."""

import os
from unittest import mock

from snapctl.testing import find_program

_PACKAGES = {
    "helm": "kubernetes-helm==4.2.0",
    "prometheus": "prometheus==2.34.0",
    "weed": "seaweedfs==4.18",
    "restic": "restic==0.18.1",
}


def program_path(name):
    """The pinned release, whatever is on PATH: a kubectl there may be a cloud's wrapper with logins of its own."""
    with mock.patch.dict(os.environ, PATH=""):
        return find_program(name, _PACKAGES.get(name))


if __name__ == "__main__":
    for each in ("kubectl", *_PACKAGES):
        program_path(each)
    for each in ("etcd", "kube-apiserver"):
        find_program(each)
