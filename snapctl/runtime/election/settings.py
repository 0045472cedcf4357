"""The settings of a leader election."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field

from snapctl.client.environment import own_namespace
from snapctl.errors import ConfigError

MOST_SHARDS = 64


@dataclass(frozen=True)
class LeaderElection:
    """Makes a manager run its controllers only while it holds the Lease `name`. Times are seconds.

        Manager(client, [controller], election=LeaderElection("greeter-leader"))

    - `namespace` is by default $POD_NAMESPACE, else the service account's, else `default`.
    - A manager that loses the Lease stops with `LeadershipLostError`. With `rejoin` it only stops its controllers,
      and stands for election again.
    - `also` names further Leases that the leader must hold. To rename a Lease, put the old name here for one
      release, so that old and new pods never lead at once.
    - `shards`, from 2 to 64, divides the work of the controllers that are `sharded=` among the replicas.
    """

    name: str
    _: KW_ONLY
    namespace: str = field(default_factory=own_namespace)
    lease_duration: float = 15
    renew_deadline: float = 10
    retry_period: float = 2
    rejoin: bool = False
    also: Sequence[str] = ()
    shards: int | None = None

    def __post_init__(self) -> None:
        if isinstance(self.also, str):
            raise TypeError(f"also takes a list: write [{self.also!r}]")
        if self.shards is not None and not (isinstance(self.shards, int) and 2 <= self.shards <= MOST_SHARDS):
            raise ConfigError(f"Lease {self.name}: there can be 2 to {MOST_SHARDS} shards, not {self.shards!r}")
        if not self.lease_duration > self.renew_deadline > 1.2 * self.retry_period > 0:
            raise ConfigError(
                f"Lease {self.name}: the lease duration ({self.lease_duration:g} s) must exceed the renew deadline "
                f"({self.renew_deadline:g} s), and that 1.2 retry periods ({self.retry_period:g} s each)"
            )
