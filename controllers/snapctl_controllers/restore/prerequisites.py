"""Creating what must exist before claims and objects are restored: namespaces, StorageClasses and CRDs."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from snapctl import AlreadyExistsError, ApiError, Client, SnapctlError
from snapctl_controllers.api.keys import IS_DEFAULT_STORAGE_CLASS
from snapctl_controllers.archive import files
from snapctl_controllers.common import kinds
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.restore.copies import calls_an_original
from snapctl_controllers.restore.plan import Plan
from snapctl_controllers.restore.rewriting import move_service
from snapctl_controllers.restore.source import BackupSource, objects_of_kind
from snapctl_controllers.restore.validation import replaces_existing

_NAME_LABEL = "kubernetes.io/metadata.name"
_SERVED_POLLS, _POLL_SECONDS = 100, 0.1


async def create_prerequisites(source: BackupSource, plan: Plan, client: Client) -> None:
    """Create the missing namespaces, StorageClasses and CRDs. Only a restore in the admin namespace does so."""
    if not source.by_admin:
        return
    stored = {}
    if source.trusted:  # a namespace's labels can lift its pod security
        async for each in objects_of_kind(source.archive, files.NAMESPACES, kinds.NAMESPACE):
            stored[each["metadata"]["name"]] = each["metadata"]
    for old, new in source.mapping.items():
        await _ensure_namespace(new, stored.get(old, {}), replaces_existing(source.spec), client)
    for storage_class in plan.missing_classes:
        storage_class["metadata"]["annotations"].pop(IS_DEFAULT_STORAGE_CLASS, None)
        with suppress(AlreadyExistsError):
            await client.create(storage_class)
    if source.trusted:
        async for definition in objects_of_kind(source.archive, files.CRDS, kinds.CRD):
            await _ensure_definition(definition, source.mapping, client)


async def _ensure_definition(definition: Manifest, mapping: Mapping[str, str], client: Client) -> None:
    """Create a CRD unless it exists. One that the server refuses costs only its own objects, which fail later."""
    webhook = definition.get("spec", {}).get("conversion", {}).get("webhook", {}).get("clientConfig", {})
    if not await calls_an_original(webhook, mapping, client):
        move_service(webhook, mapping)
    try:
        created = await client.create(definition)
    except ApiError as error:
        if not isinstance(error, AlreadyExistsError) and error.code not in (400, 422):
            raise
    else:
        await _wait_until_served(created["spec"], client)


async def _ensure_namespace(name: str, stored: Manifest, overwrite: bool, client: Client) -> None:
    """Create the namespace, or add the stored labels and annotations to the one that exists."""
    namespace = await client.find(kinds.NAMESPACE, name)
    present = namespace["metadata"] if namespace else {}
    if present.get("deletionTimestamp"):
        raise SnapctlError(f"namespace {name} is being deleted; the restore goes ahead once it is gone")
    changes = {
        field: {
            key: value
            for key, value in stored.get(field, {}).items()
            if key != _NAME_LABEL and (overwrite or key not in present.get(field, {}))
        }
        for field in ("labels", "annotations")
    }
    if namespace is None:
        await client.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, **changes}})
    elif any(changes.values()):
        await client.patch(namespace, {"metadata": changes})


async def _wait_until_served(spec: Manifest, client: Client) -> None:
    """Poll discovery, which cannot be watched, for a new CRD. If it never shows, its objects fail later."""
    plural = spec["names"]["plural"]
    wanted = {(f"{spec['group']}/{each['name']}", plural) for each in spec["versions"] if each["served"]}
    for _ in range(_SERVED_POLLS):
        if wanted <= {(kind.api_version, kind.plural) for kind in await client.discover(spec["group"])}:
            return
        await asyncio.sleep(_POLL_SECONDS)
