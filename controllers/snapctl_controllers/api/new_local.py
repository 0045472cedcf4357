"""Keys and versioned records of the snapshot reconciler and the local driver."""

from collections.abc import Mapping, Sequence
from typing import Literal

import msgspec

CLAIM_SETTINGS = "snapctl.io/claim-settings"
"""Annotation on a snapshot: a `ClaimSettings`."""
DRIVER_WARNING = "snapctl.io/driver-warning"
"""Annotation on a content and its snapshot: a flaw that the driver found in the data that it took, as text."""
FOUND_DAMAGED = "snapctl.io/found-damaged"
"""Annotation on a content that was ready until a restore found it damaged. It needs its claim no more."""

LOCAL_CHECKSUMS_VERSION = 2
"""The version in the manifest.json of a local snapshot that has checksums. `LOCAL_MANIFEST_VERSION` has none."""


class ClaimSettings(msgspec.Struct, frozen=True, rename="camel"):
    """The settings that a snapshot's claim had when the snapshot was taken, from which it can be created again."""

    version: Literal[1]
    storage_class: str
    size: str
    access_modes: Sequence[str]
    volume_mode: str | None
    labels: Mapping[str, str] | None
    """None if they were too large to record."""
