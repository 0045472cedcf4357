"""Keeps a ConfigMap that greets each Guest."""

from kubernetes.client import V1ConfigMap, V1ObjectMeta

from snapctl import Context, Controller, Model, Resource


class GuestSpec(Model):
    salutation: str = "Hello"


class GuestStatus(Model):
    greeted_with: str = ""


class Guest(Resource, api_version="examples.snapctl.io/v1", plural="guests"):
    spec: GuestSpec = GuestSpec()
    status: GuestStatus | None = None


async def greet(guest: Guest, ctx: Context) -> None:
    name = guest.metadata.name
    words = f"{guest.spec.salutation}, {name}!"
    await ctx.apply(V1ConfigMap(metadata=V1ObjectMeta(name=name), data={"greeting": words}))
    await ctx.set_status(GuestStatus(greeted_with=words))


controller = Controller(Guest, greet, name="greeter", owns=[V1ConfigMap])
