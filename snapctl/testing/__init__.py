"""Test controllers on a real etcd and kube-apiserver.

Opt in to the fixtures with `pytest_plugins = ["snapctl.testing"]` in your top `conftest.py`.

PYTEST_DONT_REWRITE: without this word, pytest warns when a conftest also imports from here.
"""

from snapctl.testing.clock import AdvanceableClock
from snapctl.testing.cluster import Cluster
from snapctl.testing.control_plane import ControlPlane
from snapctl.testing.programs import find_program
from snapctl.testing.relay import Relay, RelayedRequest
from snapctl.testing.round_trips import check_round_trips

__all__ = [
    "AdvanceableClock",
    "Cluster",
    "ControlPlane",
    "Relay",
    "RelayedRequest",
    "check_round_trips",
    "find_program",
]

pytest_plugins = ["snapctl.testing.fixtures"]
