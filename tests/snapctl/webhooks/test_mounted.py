"""Serving a certificate that someone else makes, such as cert-manager."""

import asyncio
import base64
import ssl
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from prometheus_client import CollectorRegistry

from snapctl import ConfigError, ForbiddenError, WebhookServer
from snapctl.webhooks.certificates import TIME_TO_SWITCH, Certificates
from snapctl.webhooks.configurations import CRD, VALIDATING
from snapctl.webhooks.server import ReviewServer
from tests.examples.deployed import kubectl
from tests.snapctl.support import note, widget, written
from tests.snapctl.webhooks.test_conversion import GROUP, Route
from tests.snapctl.webhooks.test_serving import HOOK, NAME, SECRET, configuration, trusted, writing
from tests.support.balancer import HOST, balancing
from tests.support.ports import free_port
from tests.support.processes import run_async, started

FIRST, SECOND = (Certificates.new([HOST], datetime.now(UTC)) for _ in range(2))
GUARD = """
from kubernetes.client import V1ConfigMap
from snapctl import DeniedError, Validate

async def refuse(obj, review):
    raise DeniedError("not here")

hook = Validate(V1ConfigMap, refuse, labels="guarded")
"""


def mount(folder, certificates, **others):
    folder.mkdir(exist_ok=True)
    for name, part in (("ca.crt", "ca"), ("tls.crt", "certificate"), ("tls.key", "key")):
        (folder / name).write_bytes(others.get(part, getattr(certificates, part)))
    return folder


def server(cluster, folder, port, own_port=None):
    options = {"url": f"https://{HOST}:{port}/hooks", "endpoint": f"{HOST}:{own_port or port}", "cert_dir": folder}
    return WebhookServer("widget", namespace=cluster.namespace, **options)


@pytest.fixture
async def cluster(cluster):
    yield cluster
    if left := await configuration(cluster):
        await cluster.client.delete(left)


async def refuses(cluster, obj=None):
    try:
        await cluster.client.create(obj or widget("a", size=6), dry_run=True)
    except Exception as error:
        return isinstance(error, ForbiddenError)


async def served_at(port):
    return (await asyncio.to_thread(ssl.get_server_certificate, (HOST, port))).encode()


async def test_missing_files_stop_the_start_and_a_broken_pair_is_not_served(cluster, tmp_path):
    settings = server(cluster, tmp_path, free_port())
    with pytest.raises(ConfigError, match=r"cannot read .*tls\.crt"):
        async with cluster.running(HOOK, webhook_server=settings):
            pass
    mount(tmp_path, FIRST)
    async with cluster.running(HOOK, webhook_server=settings, rbac=True) as manager:
        manager._webhooks.drain = 0
        await cluster.eventually(lambda: refuses(cluster))
        mount(tmp_path, SECOND, key=FIRST.key)
        await cluster.eventually(lambda: "not a certificate and its key" in str(manager.health().problems))
        assert await trusted(cluster) == FIRST.ca and await refuses(cluster)
        mount(tmp_path, FIRST)
        await cluster.eventually(lambda: manager.health().ready)
    assert await cluster.client.find(SECRET, NAME) is None


async def test_a_new_ca_that_reaches_the_replicas_at_different_times_fails_no_request(cluster, tmp_path):
    ports, folders = [free_port(), free_port()], [mount(tmp_path / name, FIRST) for name in "ab"]

    @asynccontextmanager
    async def replica(number, port):
        settings = server(cluster, folders[number], port, ports[number])
        async with cluster.running(HOOK, webhook_server=settings) as manager:
            manager._webhooks.drain = 0
            yield

    async def has_switched(number):
        return await served_at(ports[number]) == SECOND.certificate

    async def trusts(*authorities):
        return await trusted(cluster) == b"".join(authorities)

    async with balancing(ports) as port, replica(0, port), replica(1, port):
        await cluster.eventually(lambda: refuses(cluster))
        async with writing(cluster):
            mount(folders[0], SECOND)
            await cluster.eventually(lambda: trusts(FIRST.ca, SECOND.ca), timeout=10)
            assert not await has_switched(0)
            cluster.clock.advance(5)
            await cluster.eventually(lambda: has_switched(0))
            assert (await configuration(cluster))["metadata"]["generation"] == 2
            mount(folders[1], SECOND)
            await cluster.eventually(lambda: cluster.clock.advance(1) or has_switched(1))
            cluster.clock.advance(TIME_TO_SWITCH)
            await cluster.eventually(lambda: trusts(SECOND.ca))


async def test_a_certificate_with_another_type_of_key_replaces_the_one_before():
    key, old, pem = (
        rsa.generate_private_key(65537, 2048),
        x509.load_pem_x509_certificate(FIRST.ca),
        serialization.Encoding.PEM,
    )
    times = old.not_valid_before_utc, old.not_valid_after_utc
    new = x509.CertificateBuilder(old.subject, old.subject, key.public_key(), 1, *times).sign(key, hashes.SHA256())
    reviews, port = ReviewServer({}, "", CollectorRegistry()), free_port()
    reviews.use(FIRST.certificate, FIRST.key)
    await reviews.start(HOST, port, share_port=False)
    try:
        private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        reviews.use(new.public_bytes(pem), private)
        assert await served_at(port) == new.public_bytes(pem)
    finally:
        await reviews.stop(0)


async def test_a_bundle_that_cert_manager_injects_is_left_alone_and_survives_a_repair(cluster, tmp_path):
    client, relay, name = cluster.client, await cluster.relay(), f"routes.{GROUP}"
    annotation, injected = "cert-manager.io/inject-ca-from", base64.b64encode(FIRST.ca).decode()
    metadata = {"annotations": {annotation: f"{cluster.namespace}/serving"}}
    head = {"apiVersion": VALIDATING.api_version, "kind": VALIDATING.name}
    await client.create({**head, "metadata": {"name": f"widget.{cluster.namespace}", **metadata}})
    await cluster.install(Route)
    definition = await client.patch(await client.get(CRD, name), {"metadata": metadata})
    settings = server(cluster, mount(tmp_path, FIRST, ca=SECOND.ca), free_port())  # it must not publish that CA

    async def has_rules():
        return (await configuration(cluster))["webhooks"][0].get("rules")

    try:
        async with cluster.running(HOOK, Route, webhook_server=settings, client=await cluster.connect(via=relay)) as it:
            it._webhooks.drain = 0
            assert await trusted(cluster) == b""
            for obj, path in ((await configuration(cluster), "/webhooks/0"), (definition, "/spec/conversion/webhook")):
                await client.patch(obj, [{"op": "add", "path": f"{path}/clientConfig/caBundle", "value": injected}])
            await cluster.eventually(lambda: refuses(cluster))
            await client.patch(await configuration(cluster), [{"op": "remove", "path": "/webhooks/0/rules"}])
            await cluster.eventually(has_rules)
            assert await trusted(cluster) == FIRST.ca
        conversion = (await client.get(CRD, name))["spec"]["conversion"]["webhook"]["clientConfig"]
        assert conversion == {"url": f"{settings.url}/convert/{name}", "caBundle": injected}
        assert (len(written(relay, VALIDATING.plural)), len(written(relay, CRD.plural))) == (2, 1)
    finally:
        await client.patch(definition, {"metadata": {"annotations": {annotation: None}}})


async def test_the_manifests_for_a_mounted_secret_run_and_can_be_deleted_while_they_do(cluster, tmp_path):
    home, port = cluster.namespace, free_port()
    (tmp_path / "guard.py").write_text(GUARD)
    flags = "--name=widget", f"--namespace={home}", f"--watch-namespace={home}", "--webhook-cert-secret=serving"
    printed = (await run_async("manifests", "guard:hook", *flags, cwd=tmp_path)).stdout
    assert (await kubectl(cluster, "apply", "-f", "-", stdin=printed)).stderr == ""
    manifests = list(yaml.safe_load_all(printed))
    assert not any("secrets" in rule["resources"] for each in manifests for rule in each.get("rules", ()))

    # No pod runs here, so this stands in for the kubelet and the Service.
    pod = manifests[-1]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    (volume,) = (each["name"] for each in pod["volumes"] if each.get("secret") == {"secretName": "serving"})
    (path,) = (each["mountPath"] for each in container["volumeMounts"] if each["name"] == volume)
    folder = str(mount(tmp_path / "mounted", FIRST))
    arguments = [each.replace(path, folder) for each in container["args"] if not each.startswith("--http-endpoint")]
    account = await cluster.write_kubeconfig(account=pod["serviceAccountName"])
    variables = {"cwd": tmp_path, "KUBECONFIG": account, "POD_NAMESPACE": home}
    async with started(*arguments, f"--webhook-url=https://{HOST}:{port}", **variables) as replica:
        await replica.said("started")
        await cluster.eventually(lambda: refuses(cluster, note("a", labels={"guarded": "yes"})))
        assert await served_at(port) == FIRST.certificate

        # An uninstall takes its time, in which the replica must not bring its configuration back.
        await cluster.client.delete(await configuration(cluster))
        assert (await kubectl(cluster, "delete", "--ignore-not-found", "-f", "-", stdin=printed)).stderr == ""
        assert replica.output.count("registered in") == 1 and not await configuration(cluster)
