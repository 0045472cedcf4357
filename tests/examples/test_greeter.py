from kubernetes.client import V1ConfigMap

from examples.greeter import Guest, controller


async def test_a_guest_is_greeted_and_the_greeting_is_kept_right(cluster):
    await cluster.install(controller)
    async with cluster.running(controller):
        await cluster.install("{apiVersion: examples.snapctl.io/v1, kind: Guest, metadata: {name: ada}}")
        guest = await cluster.wait_for(Guest, "ada", lambda it: it.status.greeted_with == "Hello, ada!")

        await cluster.client.patch(guest, {"spec": {"salutation": "Grüß dich"}})
        wanted = {"greeting": "Grüß dich, ada!"}
        greeting = await cluster.wait_for(V1ConfigMap, "ada", lambda it: it.data == wanted)
        assert [owner.uid for owner in greeting.metadata.owner_references] == [guest.metadata.uid]

        await cluster.client.delete(greeting)
        await cluster.wait_for(V1ConfigMap, "ada", lambda it: it.data == wanted)
