"""Copies Secrets into other namespaces. Each SecretShare shares the Secret of the same name.

The controller can read and write every Secret, so it makes a copy only if both the sender and the receiver opt in:

- The Secret must have the label `examples.snapctl.io/shareable=true`. So a user who can create a SecretShare
  cannot use it to read other Secrets.
- The receiving Namespace must name the sending one in its annotation `examples.snapctl.io/accept-from`, a
  comma-separated list. So nobody can put a Secret into a namespace that did not ask for it.

If either side opts out, the copies are deleted. A Secret that is not one of the copies is never overwritten.
Only the labelled Secrets and their copies are cached.

    snapctl crds replicator:controller | kubectl apply -f -
    snapctl run replicator:controller
"""

from collections.abc import Mapping, Sequence

from snapctl import (
    Cache,
    Column,
    Condition,
    Context,
    Controller,
    Finalizer,
    ForbiddenError,
    Index,
    Key,
    Model,
    ObjectMeta,
    OwnershipError,
    Resource,
    Watch,
    metadata_only,
)

SHAREABLE = {"examples.snapctl.io/shareable": "true"}
COPY = {"examples.snapctl.io/copy": "true"}
ACCEPT_FROM = "examples.snapctl.io/accept-from"


class Secret(Resource, api_version="v1"):
    """A view of a built-in kind, with only the fields that are copied."""

    type: str = "Opaque"
    data: Mapping[str, str] = {}


class Namespace(Resource, api_version="v1"):
    """A view of a Namespace. It declares no fields, so only the metadata is fetched."""


class SecretShareSpec(Model):
    namespace_labels: Mapping[str, str] = {}
    """Copy only to namespaces that have all these labels. They must still accept Secrets from this namespace."""


class SecretShareStatus(Model):
    copies: int = 0
    conditions: Sequence[Condition] = ()


class SecretShare(
    Resource,
    api_version="examples.snapctl.io/v1",
    plural="secretshares",
    columns=[
        Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
        Column("Copies", ".status.copies", "integer"),
    ],
):
    """Offers the Secret of the same name to other namespaces."""

    spec: SecretShareSpec = SecretShareSpec()
    status: SecretShareStatus | None = None


def accepted_senders(namespace: Namespace) -> list[str]:
    return namespace.metadata.annotations.get(ACCEPT_FROM, "").replace(",", " ").split()


BY_SENDER = Index(Namespace, accepted_senders)


async def reconcile(share: SecretShare, ctx: Context) -> None:
    name = share.metadata.name
    source = ctx.cache[Secret].get(name)
    if source is None or not has_labels(source, SHAREABLE):
        await withdraw(share, ctx)
        return

    receivers = receivers_of(share, ctx.cache)
    for copy in ctx.children(Secret):
        if copy.metadata.namespace not in receivers or copy.type != source.type:  # a Secret's type is immutable
            await ctx.client.delete(copy)
    refused = []
    for namespace in receivers:
        metadata = ObjectMeta(name=name, namespace=namespace, labels=COPY)
        try:
            await ctx.apply(Secret(metadata=metadata, type=source.type, data=source.data))
        except (OwnershipError, ForbiddenError) as error:
            # The name is taken, or a quota forbids the copy. Continue with the other namespaces.
            ctx.warn("Refused", str(error))
            ctx.requeue_after(60)
            refused.append(namespace)

    ready = ctx.condition("Ready", True, "Copied")
    if refused:
        ready = ctx.condition("Ready", False, "Refused", f"no copy in {', '.join(refused)}; see the events")
    await ctx.set_status(SecretShareStatus(copies=len(receivers) - len(refused), conditions=[ready]))


async def withdraw(share: SecretShare, ctx: Context) -> None:
    """Delete the copies, because the Secret is gone or is no longer shareable."""
    # Confirm with the API server first, since the cache may be stale. If it is, the watch will trigger another pass.
    live = await ctx.client.find(metadata_only(Secret), share.metadata.name)
    if live is None or not has_labels(live, SHAREABLE):
        await delete_copies(share, ctx)
        advice = f"create the Secret {share.metadata.name}, with the label examples.snapctl.io/shareable=true"
        await ctx.set_status(SecretShareStatus(conditions=[ctx.condition("Ready", False, "NotShareable", advice)]))


async def delete_copies(share: SecretShare, ctx: Context) -> None:
    """Delete every copy. The finalizer calls this too, because garbage collection does not cross namespaces."""
    for copy in ctx.children(Secret):
        await ctx.client.delete(copy)


def receivers_of(share: SecretShare, cache: Cache) -> list[str]:
    return [
        namespace.metadata.name
        for namespace in cache[Namespace].by(BY_SENDER, share.metadata.namespace)
        if namespace.metadata.name != share.metadata.namespace
        and namespace.metadata.deletion_timestamp is None
        and has_labels(namespace, share.spec.namespace_labels)
    ]


def has_labels(obj: Resource, labels: Mapping[str, str]) -> bool:
    return labels.items() <= obj.metadata.labels.items()


def shares_accepted_by(namespace: Namespace, cache: Cache) -> list[Key]:
    """The SecretShares to reconcile when a Namespace changes: those in the namespaces that it accepts Secrets from.

    This is called for both the old and the new Namespace, so it also covers a sender that was just removed.
    """
    return [key for sender in accepted_senders(namespace) for key in cache[SecretShare].keys(sender)]


controller = Controller(
    SecretShare,
    reconcile,
    name="replicator",
    owns=[Watch(Secret, labels=COPY)],
    watches=[Watch(Secret, lambda secret, _: Key.of(secret), labels=SHAREABLE), Watch(Namespace, shares_accepted_by)],
    indexes=[BY_SENDER],
    finalizer=Finalizer("examples.snapctl.io/copies", delete_copies),
)
