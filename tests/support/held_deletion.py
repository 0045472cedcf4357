"""A deletion that has passed the API server's look at the finalizers, and then waits."""

import asyncio
import base64
import ssl
from contextlib import asynccontextmanager

from aiohttp import web

from snapctl import Kind
from snapctl.testing.certificates import write_certificates


@asynccontextmanager
async def deletion_held(cluster, obj, folder):
    """Delete an object, and have a validating webhook hold that request until the block ends."""
    arrived, release = asyncio.Event(), asyncio.Event()

    async def admit(request):
        review = await request.json()
        arrived.set()
        if not review["request"]["dryRun"]:
            await release.wait()
        return web.json_response(review | {"response": {"uid": review["request"]["uid"], "allowed": True}})

    async def is_called():
        await cluster.client.delete(obj, dry_run=True)
        return arrived.is_set()

    write_certificates(folder)
    application = web.Application()
    application.router.add_post("/", admit)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.crt", folder / "server.key")
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    rule = {
        "apiGroups": ["*"],
        "apiVersions": ["*"],
        "resources": [Kind.of(type(obj)).plural],
        "operations": ["DELETE"],
    }
    webhook = {
        "name": "hold.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace}},
        "rules": [rule],
        "clientConfig": {
            "url": f"https://127.0.0.1:{runner.addresses[0][1]}/",
            "caBundle": base64.b64encode((folder / "ca.crt").read_bytes()).decode(),
        },
    }
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    registered = await cluster.client.create({**head, "metadata": {"name": cluster.namespace}, "webhooks": [webhook]})
    try:
        await cluster.eventually(is_called)
        arrived.clear()
        deleting = asyncio.ensure_future(cluster.client.delete(obj))
        await asyncio.wait_for(arrived.wait(), 30)
        yield release.set
        await deleting
    finally:
        release.set()
        await cluster.client.delete(registered)
        await runner.cleanup()
