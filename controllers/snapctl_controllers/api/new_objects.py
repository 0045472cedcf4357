"""The annotation in which a backup's files record an object's owners and finalizers."""

from collections.abc import Sequence
from typing import Literal

import msgspec

TIES = "snapctl.io/ties"
"""Annotation on an object in a backup's resources.json, and never in a cluster: a `Ties`."""
DISTANT_OWNER = "snapctl.io/owner"
"""The library's annotation on a child that no owner reference can reach: "v1:UID:NAMESPACE/NAME"."""


class StoredOwner(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """An owner reference as it was when the backup was made."""

    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool = False
    block_owner_deletion: bool = False


class Ties(msgspec.Struct, frozen=True, omit_defaults=True):
    """An object's owners and finalizers.

    They are not stored in their own fields, because Stork would restore those as they are, and Kubernetes deletes an
    object whose owners' UIDs do not exist.
    """

    version: Literal[1]
    owners: Sequence[StoredOwner] = ()
    finalizers: Sequence[str] = ()
