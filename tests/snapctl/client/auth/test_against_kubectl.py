"""Each kubeconfig goes to a real API server three ways: through kubectl, our client and the ApiClient."""

import asyncio
import json
import os
import sys
import time
from itertools import pairwise
from urllib.parse import urlsplit

import aiohttp
import pytest
from cryptography import x509
from kubernetes_asyncio.client import AuthenticationV1Api, CoreV1Api

import snapctl
from snapctl.client.api_client import open_api_client
from snapctl.client.auth.credentials import Credentials
from snapctl.client.auth.kubeconfig import EXEC_V1, EXEC_V1BETA1, load_config
from snapctl.errors import SnapctlError
from tests.snapctl.client.auth import pki
from tests.snapctl.client.auth.files import Plugin, b64, document, write
from tests.snapctl.client.auth.servers import Issuer, proxy, pump, server_context

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}


async def whoami(client):
    return (await client.request("POST", REVIEWS, body=REVIEW))["status"]["userInfo"]


async def whoami_by_api_client(api):
    review = await AuthenticationV1Api(api).create_self_subject_review(REVIEW)
    return api.sanitize_for_serialization(review.status.user_info)


def api_client(path, **options):
    config = load_config(path)
    return open_api_client(config, Credentials(config), **options)


class World:
    def __init__(self, control_plane, cluster, kubectl, folder):
        self.admin, self.namespace = cluster.client, cluster.namespace
        self.kubectl, self.folder = kubectl, folder
        self.ca = pki.Pair.read(control_plane.ca_file, control_plane.ca_key_file)
        self.port = urlsplit(control_plane.url).port
        self.cluster = {"server": control_plane.url, "certificate-authority-data": b64(self.ca.certificate)}
        self.accounts = f"/api/v1/namespaces/{self.namespace}/serviceaccounts"

    def config(self, user=None, cluster=None):
        user = self.certificate("ann") if user is None else user
        return write(self.folder / "config", document(user, self.cluster | (cluster or {})))

    def certificate(self, name):
        pair = pki.issue(name, self.ca)
        return {"client-certificate-data": b64(pair.certificate), "client-key-data": b64(pair.key)}

    async def token(self, name):
        await self.admin.request("POST", self.accounts, body={"metadata": {"name": name}})
        return (await self.admin.request("POST", f"{self.accounts}/{name}/token", body={"spec": {}}))["status"]["token"]

    async def ask_kubectl(self, path):
        flags = ["--kubeconfig", path] if path else []
        pipes = {"stdin": asyncio.subprocess.DEVNULL, "stdout": asyncio.subprocess.PIPE}
        process = await asyncio.create_subprocess_exec(self.kubectl, *flags, "auth", "whoami", "--output=json", **pipes)
        output, _ = await process.communicate()
        return None if process.returncode else json.loads(output)["status"]["userInfo"]

    async def identity(self, path):
        """Who the server takes us for, once all three clients agree on it."""
        async with snapctl.connect(path) as client, api_client(path) as api:
            ours = await whoami(client)
            assert await whoami_by_api_client(api) == ours
        assert await self.ask_kubectl(path) == ours
        return ours

    async def name(self, path):
        return (await self.identity(path))["username"].rpartition(":")[2]


@pytest.fixture
def world(control_plane, cluster, kubectl, tmp_path):
    return World(control_plane, cluster, kubectl, tmp_path)


async def test_a_list_of_files_with_paths_relative_to_each(world, tmp_path, monkeypatch):
    ann = pki.issue("ann", world.ca)
    for name, content in {
        "a/ca": world.ca.certificate,
        "b/tls/crt": ann.certificate,
        "b/tls/key": ann.key,
    }.items():
        write(tmp_path / name, content)
    whole = document(
        {"client-certificate": "tls/crt", "client-key": "../b/tls/key"},
        {"server": world.cluster["server"], "certificate-authority": "ca"},
    )
    write(tmp_path / "empty", "")
    write(tmp_path / "a/config", whole | {"users": None, "current-context": ""})
    write(tmp_path / "b/config", whole)
    write(tmp_path / "late", document(world.certificate("bob"), world.cluster) | {"current-context": "other"})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(["empty", "missing", "a/config", "b/config", "late"]))
    assert await world.name(None) == "ann"


async def test_which_credential_wins(world, tmp_path):
    inline = await world.token("inline")
    write(tmp_path / "token", await world.token("filed") + "\n")
    plugin = Plugin(tmp_path).prints(token=await world.token("plugin"))
    assert await world.name(world.config({"token": inline, "tokenFile": "token"})) == "filed"
    assert await world.name(world.config({"token": inline, "tokenFile": "missing"})) == "inline"
    assert await world.name(world.config({"token": inline} | plugin.user())) == "inline"
    assert await world.name(world.config(world.certificate("ann") | plugin.user())) == "ann"
    assert plugin.runs == 0


@pytest.mark.parametrize(("version", "mode", "provide"), [(EXEC_V1, "Never", True), (EXEC_V1BETA1, None, False)])
async def test_a_plugin_is_told_what_kubectl_tells_it(world, tmp_path, version, mode, provide):
    plugin = Plugin(tmp_path, api_version=version).prints(token=await world.token("plugin"))
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x", "more": [1, True]}}
    path = world.config(
        plugin.user(command="./plugin", interactiveMode=mode, provideClusterInfo=provide),
        {"extensions": [extension], "tls-server-name": "kubernetes", "disable-compression": True},
    )
    assert await world.name(path) == "plugin"
    told_by_kubectl = plugin.info
    await Credentials(load_config(path)).current()
    assert plugin.info == told_by_kubectl


async def test_a_plugin_may_return_a_certificate_beside_a_token(world, tmp_path):
    ann = pki.issue("ann", world.ca)
    plugin = Plugin(tmp_path).prints(token="other", clientCertificateData=ann.certificate, clientKeyData=ann.key)
    assert await world.name(world.config(plugin.user())) == "ann"


async def test_impersonation(world):
    extra = {"example.com/scope %": ["read", "write"]}
    binding = {
        "metadata": {"name": world.namespace},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "User", "name": world.namespace}],
    }
    await world.admin.request("POST", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", body=binding)
    user = {"as": "zoë", "as-uid": "7", "as-groups": ["ops", "dev, qa"], "as-user-extra": extra}
    assert await world.identity(world.config(world.certificate(world.namespace) | user)) == {
        "username": "zoë",
        "uid": "7",
        "groups": ["ops", "dev, qa", "system:authenticated"],
        "extra": extra,
    }


@pytest.mark.parametrize(
    "settings",
    [
        {"tls-server-name": "kubernetes"},
        {"certificate-authority-data": None, "insecure-skip-tls-verify": True},
    ],
)
async def test_tls_settings(world, settings):
    assert await world.name(world.config(cluster=settings)) == "ann"


async def test_a_ca_without_key_identifiers_is_trusted_and_nothing_else_is(world):
    extensions = x509.load_pem_x509_certificate(world.ca.certificate.encode()).extensions
    assert "KeyIdentifier" not in repr(extensions)
    assert await world.name(world.config()) == "ann"
    for wrong in (
        {"certificate-authority-data": b64(pki.issue("other").certificate)},
        {"certificate-authority-data": None},
        {"tls-server-name": "elsewhere"},
    ):
        path = world.config(cluster=wrong)
        assert await world.ask_kubectl(path) is None
        with pytest.raises(SnapctlError, match="certificate"):
            async with snapctl.connect(path) as client:
                await whoami(client)
        with pytest.raises(aiohttp.ClientConnectorCertificateError):
            async with api_client(path) as api:
                await whoami_by_api_client(api)


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
async def test_a_proxy_carries_every_client_and_the_server_name_is_still_checked(world, tmp_path, scheme):
    context = server_context(tmp_path, pki.issue("proxy", world.ca, serves=True))
    async with proxy(scheme, world.port, context) as (url, asked):
        assert await world.name(world.config(cluster={"proxy-url": url})) == "ann"
        assert set(asked) == {world.port}
        assert len(asked) >= 3
        with pytest.raises(SnapctlError, match="cannot reach"):
            async with snapctl.connect(world.config(cluster={"proxy-url": url, "tls-server-name": "x"})) as client:
                await whoami(client)


async def test_an_ipv6_address(world):
    async def forward(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", world.port)
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    try:
        relay = await asyncio.start_server(forward, "::1", 0)
    except OSError:
        pytest.skip("no IPv6 loopback")
    async with relay:
        server = f"https://[::1]:{relay.sockets[0].getsockname()[1]}"
        assert await world.name(world.config(cluster={"server": server})) == "ann"


async def test_kubectl_can_use_the_oidc_tokens_that_we_renewed(world, tmp_path):
    context = server_context(tmp_path, pki.issue("idp", world.ca, serves=True))
    async with Issuer(context, await world.token("oidc"), "first") as issuer:
        path = world.config(issuer.user(world.ca, **{"id-token": "e30.eyJleHAiOjF9.x"}))
        assert await world.name(path) == "oidc"
        assert issuer.grants == 1


async def test_in_a_pod_work_continues_when_the_token_is_swapped_and_its_account_deleted(world, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(world.port))
    write(tmp_path / "serviceaccount/ca.crt", world.ca.certificate)
    token = write(tmp_path / "serviceaccount/token", await world.token("old"))
    async with snapctl.connect() as client, api_client(None) as api:
        for ask in (lambda: whoami(client), lambda: whoami_by_api_client(api)):
            assert (await ask())["username"].endswith(":old")
        write(token, await world.token("new"))
        await world.admin.request("DELETE", f"{world.accounts}/old")
        # The server remembers a good token for 10 s. Before the minute is up, a 401 must bring the new one.
        async with asyncio.timeout(40):
            for ask in (lambda: whoami(client), lambda: whoami_by_api_client(api)):
                while not (await ask())["username"].endswith(":new"):
                    await asyncio.sleep(0.2)


async def test_rotated_certificate_files_change_who_we_are(world, tmp_path, clock):
    path = world.config({"client-certificate": "pair.pem", "client-key": "pair.pem"})
    write(tmp_path / "pair.pem", "".join(pki.issue("ann", world.ca)))
    async with snapctl.connect(path) as client, api_client(path) as api:
        for name in ("ann", "bob"):
            assert (await whoami(client))["username"] == (await whoami_by_api_client(api))["username"] == name
            write(tmp_path / "pair.pem", "".join(pki.issue("bob", world.ca)))
            clock.now += 61


async def test_a_five_second_plugin_runs_once_an_expiry_and_no_request_is_refused(
    world, control_plane, tmp_path, monkeypatch
):
    # The server checks a client certificate's expiry on each request, and issues no token this short.
    runs, refused = tmp_path / "runs", []
    monkeypatch.setattr(Credentials, "reject", lambda _, auth: refused.append(auth))
    args = [pki.__file__, control_plane.ca_file, control_plane.ca_key_file, 5, runs]
    user = Plugin(tmp_path).user(command=sys.executable, args=list(map(str, args)))
    async with snapctl.connect(world.config(user)) as client:
        assert (await whoami(client))["username"] == "run-1"
        past_first_expiry = float(runs.read_text().split()[0]) + 1.2

        async def keep_asking():
            while time.time() < past_first_expiry:
                await client.request("GET", "/api")
                await asyncio.sleep(0.2)

        await asyncio.gather(*(keep_asking() for _ in range(10)))
        assert (await whoami(client))["username"] != "run-1"
    expiries = [float(line) for line in runs.read_text().split()]
    assert refused == []
    assert all(later - earlier >= 3 for earlier, later in pairwise(expiries))


async def test_exec_is_authenticated_again_after_a_401_and_its_errors_hold_no_token(world, tmp_path):
    token = await world.token("shell")
    plugin = Plugin(tmp_path, 'cat "$0.out"; sed -i.bak s/stale-// "$0.out"').prints(token=f"stale-{token}")
    async with api_client(world.config(plugin.user()), websocket=True) as api:
        with pytest.raises(aiohttp.WSServerHandshakeError) as caught:
            await CoreV1Api(api).connect_get_namespaced_pod_exec("web", world.namespace, command=["id"])
    assert (caught.value.status, plugin.runs) == (403, 2)
    assert token not in repr(caught.value)


async def test_the_websocket_client_streams(control_plane, world):
    await world.admin.request("POST", world.accounts, body={"metadata": {"name": "seen"}})
    async with api_client(control_plane.kubeconfig, websocket=True) as api:
        opening = await CoreV1Api(api).list_namespaced_service_account(
            world.namespace,
            watch=True,
            resource_version="0",
            field_selector="metadata.name=seen",
            _preload_content=False,
            _headers={"sec-websocket-protocol": "", "Origin": control_plane.url},
        )
        async with opening as socket:
            assert (await socket.receive_json())["object"]["metadata"]["name"] == "seen"
