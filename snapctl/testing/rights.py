"""Running controllers under the RBAC that `snapctl manifests` would print for them."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from snapctl.client.client import Client
from snapctl.deploy.rbac import rbac
from snapctl.runtime.application import Part
from snapctl.runtime.election.settings import LeaderElection
from snapctl.webhooks.settings import WebhookServer

_TIMEOUT = 30.0
_POLL = 0.02


@asynccontextmanager
async def own_account(
    parts: Sequence[Part],
    namespaces: Sequence[str],
    election: LeaderElection | None,
    server: WebhookServer | None,
    client: Client,
) -> AsyncIterator[str]:
    """Create a service account with just the rights that the controllers declare, and yield its NAMESPACE/NAME."""
    name, home = f"under-test-{secrets.token_hex(4)}", (election and election.namespace) or client.namespace
    leases = [election.name, *election.also] if election else [f"{name}-leader"]
    manifests = rbac(parts, name, home, leases, namespaces, server, election.shards if election else None)
    created = [await client.create(each) for each in manifests]
    try:
        async with asyncio.timeout(_TIMEOUT):
            for role in (each for each in created if "rules" in each):
                while not await _is_in_force(role, f"system:serviceaccount:{home}:{name}", client):  # noqa: ASYNC110
                    await asyncio.sleep(_POLL)
        yield f"{home}/{name}"
    finally:
        for each in created:
            await client.delete(each)


async def _is_in_force(role: dict[str, Any], user: str, client: Client) -> bool:
    """Whether the server's authorizer has seen a role and its binding yet."""
    rule = role["rules"][0]
    resource, _, subresource = rule["resources"][0].partition("/")
    attributes = {
        "namespace": role["metadata"].get("namespace", ""),
        "group": rule["apiGroups"][0],
        "resource": resource,
        "subresource": subresource,
        "name": rule.get("resourceNames", [""])[0],
        "verb": rule["verbs"][0],
    }
    spec = {"user": user, "resourceAttributes": attributes}
    review: dict[str, Any] = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec}
    return bool((await client.create(review))["status"]["allowed"])
