"""Pure rules: recording a claim's settings on its snapshot, so that the claim can be created again as it was."""

import msgspec
from msgspec.structs import replace

from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import CLAIM_SETTINGS, SWAP_OWNER
from snapctl_controllers.api.records import ClaimSettings
from snapctl_controllers.api.storage import Claim

_LONGEST_RECORD = 16 * 1024
_ANNOTATIONS_LIMIT = 256 * 1024  # the API server's, for all the annotations of one object


def settings_annotation(claim: Claim, snapshot: VolumeSnapshot) -> dict[str, str]:
    """The annotation that records the claim on the snapshot, or none if the snapshot has no room for it."""
    settings = ClaimSettings(
        version=1,
        storage_class=claim.class_name,
        size=claim.spec.resources.requests.storage,
        access_modes=claim.spec.access_modes,
        volume_mode=claim.spec.volume_mode,
        labels={key: value for key, value in sorted(claim.metadata.labels.items()) if key != SWAP_OWNER},
    )
    record = msgspec.json.encode(settings)
    if len(record) > _LONGEST_RECORD:
        record = msgspec.json.encode(replace(settings, labels=None))
    annotation = {CLAIM_SETTINGS: record.decode()}
    after = {**snapshot.metadata.annotations, **annotation}
    return annotation if sum(len(key) + len(text.encode()) for key, text in after.items()) <= _ANNOTATIONS_LIMIT else {}


def recorded_settings(snapshot: VolumeSnapshot) -> ClaimSettings | None:
    """The settings of the snapshot's claim, or None if it has no record that we can read."""
    try:
        return msgspec.json.decode(snapshot.metadata.annotations.get(CLAIM_SETTINGS, ""), type=ClaimSettings)
    except msgspec.DecodeError:
        return None
