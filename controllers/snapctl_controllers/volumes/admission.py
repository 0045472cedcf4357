"""Creating the claims of a swap where admission policies may refuse them."""

from collections.abc import Awaitable, Callable

from snapctl import ApiError, Client, Key
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.volumes.claims import claim_manifest
from snapctl_controllers.volumes.filling import ClaimFailedError
from snapctl_controllers.volumes.quota import is_over_quota


def is_refusal(error: ApiError) -> bool:
    """Whether the server refuses the object itself, and not for a quota or for its name being taken."""
    return error.code in (400, 403, 422) and not is_over_quota(error)


async def create_on_reserved_volume(claim: Manifest, create: Callable[[Manifest], Awaitable[object]]) -> None:
    """Create a claim, without its `volumeName` if a policy refuses that. A volume reserved for it binds it anyway."""
    try:
        await create(claim)
    except ApiError as error:
        if not is_refusal(error) or "volumeName" not in claim["spec"]:
            raise
        spec = {key: value for key, value in claim["spec"].items() if key != "volumeName"}
        await create(claim_manifest(claim["metadata"], spec))


async def check_admitted(claim: Manifest, purpose: str, client: Client) -> None:
    """Raise `ClaimFailedError` if the claim could not be created once the one of its name is gone."""
    try:
        await create_on_reserved_volume(claim, lambda each: client.create(each, dry_run=True))
    except ApiError as error:
        if is_refusal(error):
            raise ClaimFailedError(Key.of(claim), f"it could not be created {purpose}: {error}") from None
        if error.code != 409 and not is_over_quota(error):  # these two end with the old claim
            raise
