"""The administrator's settings for movers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import msgspec

from snapctl import ConfigError
from snapctl_controllers.common.names import is_namespace_name


class PodSettings(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """The value of --mover-pod."""

    image_pull_policy: str = "IfNotPresent"
    image_pull_secrets: Sequence[str] = ()
    """Each as NAMESPACE/NAME. They are copied for each mover."""
    env: Sequence[Mapping[str, Any]] = ()
    resources: Mapping[str, Any] = {}
    priority_class_name: str = ""
    tolerations: Sequence[Mapping[str, Any]] = ()
    service_account_name: str = ""
    """For an administrator's location that uses the controller's own cloud identity."""
    backup_volume: Mapping[str, Any] = {}
    """The volume that the controller has at --backup-root."""


@dataclass(frozen=True)
class MoverSettings:
    """Where movers run, how many, and for how long without progress."""

    namespace: str
    image: str
    limit: int
    timeout: timedelta
    pod: PodSettings

    @staticmethod
    def of_flags(flags: Mapping[str, Any]) -> "MoverSettings":
        """Raises `ConfigError` for a value that cannot be used."""
        if not is_namespace_name(flags["mover-namespace"]):
            raise ConfigError(f"--mover-namespace is {flags['mover-namespace']!r}; name a namespace")
        for name in ("max-movers", "mover-timeout"):
            if flags[name] < 1:
                raise ConfigError(f"--{name} is {flags[name]}; give 1 or more")
        try:
            pod = msgspec.json.decode(flags["mover-pod"] or "{}", type=PodSettings)
        except msgspec.DecodeError as error:
            raise ConfigError(f"--mover-pod must be a JSON object of the documented settings: {error}") from None
        if any(each.count("/") != 1 for each in pod.image_pull_secrets):
            raise ConfigError("--mover-pod: write each of imagePullSecrets as NAMESPACE/NAME")
        timeout = timedelta(seconds=flags["mover-timeout"])
        return MoverSettings(flags["mover-namespace"], flags["mover-image"], flags["max-movers"], timeout, pod)
