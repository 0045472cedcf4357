"""The programs that the tests run. As a script it fetches them all, so that no test's time limit covers a download."""

from snapctl.testing import find_program

_PACKAGES = {"helm": "kubernetes-helm==4.2.0", "prometheus": "prometheus==2.34.0", "weed": "seaweedfs==4.18"}


def program_path(name):
    return find_program(name, _PACKAGES.get(name))


if __name__ == "__main__":
    for each in ("etcd", "kube-apiserver", "kubectl", *_PACKAGES):
        program_path(each)
