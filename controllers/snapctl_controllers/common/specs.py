"""Spec checks that backups and restores share. A field that we would not act on is refused by name, never ignored."""

from collections.abc import Mapping

from snapctl import Context
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.parsing import delete_or_retain
from snapctl_controllers.common.unknown_fields import unknown_fields


def is_delete_policy(policy: str, field: str, *, by_default: bool) -> bool:
    """Whether a policy field says Delete rather than Retain. Raises `FatalError` for any other word."""
    try:
        return delete_or_retain(policy, field, "Delete" if by_default else "Retain") == "Delete"
    except ValueError as error:
        raise FatalError(str(error)) from None


async def check_unknown_fields(obj: ApplicationBackup | ApplicationRestore, ctx: Context) -> None:
    """Raise `FatalError` if the stored spec has a field that we do not know."""
    refuse_unsupported({path.removeprefix("spec."): True for path in await unknown_fields(obj, "spec", ctx.client)})


def refuse_unsupported(used: Mapping[str, object]) -> None:
    """Raise `FatalError` naming each spec field whose value in `used` is true."""
    if names := [f"spec.{name}" for name, value in used.items() if value]:
        raise FatalError(f"{', '.join(names)} is not supported; remove it")
