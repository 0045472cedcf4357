import copy
import json
import os
import subprocess
import sys

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from snapctl.client.auth.config import MAX_FILE_BYTES, proxy_from_environment
from snapctl.client.auth.credentials import Credentials
from snapctl.client.auth.kubeconfig import EXEC_V1, load_config
from snapctl.errors import ConfigError
from tests.snapctl.client.auth.files import SECRET, SERVER, assert_discreet, b64, document, write

GOOD = document({"token": SECRET}, context={"namespace": "shop"})
TEXT = "# café\n" + yaml.safe_dump(GOOD)
EXEC = {"command": "login", "apiVersion": EXEC_V1, "interactiveMode": "Never"}
OIDC = {"idp-issuer-url": SERVER, "client-id": "app", "client-secret": SECRET, "id-token": SECRET}
seeded = settings(
    derandomize=True, deadline=None, max_examples=150, database=None, suppress_health_check=list(HealthCheck)
)

SAVED = {
    "bom": TEXT.encode("utf-8-sig"),
    "powershell": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": ("\ufeff" + TEXT).encode("utf-16-be"),
    "ansi": TEXT.encode("cp1252"),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "json": json.dumps(GOOD).encode(),
    "json-with-tabs": json.dumps(GOOD, indent="\t").encode(),
    "document-markers": f"---\n{TEXT}---\n".encode(),
    "unknown-fields": f"{TEXT}preferences: {{}}\nmade: 2024-13-45\nsign: =\n1: 2\n".encode(),
    "nulls": yaml.safe_dump(
        document({"token": SECRET, "exec": None, "as": None}, {"extensions": None}, {"namespace": "shop"})
    ).encode(),
    "block-scalar": TEXT.replace(f"token: {SECRET}", f"token: |\n      {SECRET}").encode(),
    "anchors": ("base: &b {namespace: shop}\n" + TEXT.replace("namespace: shop", "<<: *b")).encode(),
    "broken-unused-entry": f"{TEXT}- name: old\n  user: {{token: [1]}}\n".encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_works_as_people_save_it(tmp_path, form):
    (tmp_path / "config").write_bytes(SAVED[form])
    config = load_config(tmp_path / "config")
    assert (config.server, config.namespace, config.user.token) == (SERVER, "shop", SECRET)


@pytest.mark.parametrize(
    ("cluster", "server"),
    [
        ({"server": "https://localhost:6443/"}, "https://localhost:6443"),
        ({"server": " HTTPS://localhost/k8s/clusters/c-1/ "}, "https://localhost/k8s/clusters/c-1"),
        ({"server": "https://[::1]:6443"}, "https://[::1]:6443"),
        ({"server": "localhost:8001"}, "http://localhost:8001"),
        ({"server": "localhost:6443", "certificate-authority": "ca"}, "https://localhost:6443"),
    ],
)
def test_the_server_is_normalised(tmp_path, cluster, server):
    assert load_config(write(tmp_path / "config", document(cluster=cluster))).server == server


BOMB = "a0: &a0 {k: v}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60))
BROKEN = [
    ("", "no cluster is configured"),
    (f"users:\n- user:\n\ttoken: {SECRET}", "near line 3"),
    (f"token: *{SECRET}", "near line 1"),
    (f"token: !!int {SECRET}", "tagged value"),
    (f"token: {SECRET}\x00", "plain text"),
    (SECRET, "must be a mapping"),
    (BOMB, "too many values"),
    ("a: &a [*a]", "too many values"),
    ("[" * 500 + "]" * 500, "levels of nesting"),
    ("[" * 100_000, "levels of nesting|not valid YAML"),
    (document({"token": "REDACTED"}), "--raw"),
    ("#" * (MAX_FILE_BYTES + 1), "larger than 8 MiB"),
    (GOOD | {"kind": "Secret"}, "kind is not Config"),
    (GOOD | {"clusters": {"east": {}}}, "clusters must be a list"),
    (GOOD | {"current-context": ""}, "pass --context .*found: 'dev'"),
    (GOOD | {"current-context": "prod\n"}, r"no context 'prod\\n'.*found: 'dev'"),
    (GOOD | {"users": GOOD["users"] * 2}, "user 'ann' .*defined twice"),
    (document(context={"cluster": "west"}), "context 'dev' .*no cluster 'west'"),
    (document(context={"user": "bob"}), "context 'dev' .*no user 'bob'"),
    (document(context={"namespace": 2024}), "context 'dev' .*namespace must be text; put it in quotes"),
    (document(cluster={"server": None}), "cluster 'east' .*server is missing"),
    (document(cluster={"server": "https://::1:6443"}), r"https://\[::1\]:port"),
    (document(cluster={"server": f"https://ann:{SECRET}@localhost"}), "holds a user name"),
    (document(cluster={"proxy-url": f"ftp://ann:{SECRET}@localhost"}), "proxy-url is not a proxy's URL"),
    (document(cluster={"insecure-skip-tls-verify": "false"}), "true or false, without quotes"),
    (document(cluster={"insecure-skip-tls-verify": True, "certificate-authority": "ca"}), "remove one"),
    (document(cluster={"certificate-authority": "a", "certificate-authority-data": "YQ=="}), "remove one"),
    (document(cluster={"certificate-authority-data": "DATA+OMITTED"}), "--raw"),
    (document({"client-certificate": "c", "client-key-data": SECRET}), "client-key-data is not base64"),
    (document({"client-certificate": "c"}), "user 'ann' .*add client-key"),
    (document({"token": SECRET, "username": "ann"}), "remove one"),
    (document({"as-groups": ["admins"]}), "set `as`"),
    (document({"as": "bob\r\nImpersonate-Group: admins"}), "control character"),
    (document({"exec": EXEC, "auth-provider": {"name": "oidc"}}), "remove one"),
    (document({"exec": EXEC | {"command": ""}}), "no command"),
    (document({"exec": EXEC | {"apiVersion": f"{EXEC_V1}alpha1"}}), "exec.apiVersion"),
    (document({"exec": EXEC | {"interactiveMode": None}}), "exec.interactiveMode"),
    (document({"exec": EXEC | {"args": [SECRET, 8080]}}), r"exec.args\[1\] must be text"),
    (document({"exec": EXEC | {"env": [{"value": SECRET}]}}), r"exec.env\[0\] has no name"),
    (document({"auth-provider": {"name": "gcp"}}), "use gke-gcloud-auth-plugin"),
    (document({"auth-provider": {"name": "oidc", "config": {"id-token": SECRET}}}), "idp-issuer-url"),
]


@pytest.mark.parametrize(("content", "message"), BROKEN, ids=range(len(BROKEN)))
def test_a_broken_file_gets_one_line_with_the_fix_and_no_secret(tmp_path, content, message):
    path = write(tmp_path / "config", content)
    with pytest.raises(ConfigError, match=message) as caught:
        load_config(path)
    assert str(path) in str(caught.value)
    assert_discreet(caught.value)


@pytest.mark.parametrize(
    "user",
    [
        {"token": SECRET},
        {"username": "ann", "password": SECRET},
        {"client-certificate": "c", "client-key-data": b64(SECRET)},
        {"exec": EXEC | {"args": [SECRET], "env": [{"name": "KEY", "value": SECRET}]}},
        {"auth-provider": {"name": "oidc", "config": OIDC}},
    ],
)
def test_a_repr_holds_no_secret(tmp_path, user):
    config = load_config(write(tmp_path / "c", document(user, {"proxy-url": f"http://a:{SECRET}@localhost"})))
    assert SERVER in repr(config)
    assert SECRET not in repr(config)


def test_each_source_is_used_only_without_the_one_before(tmp_path, monkeypatch):
    def saved(path, namespace):
        return write(tmp_path / path, document(context={"namespace": namespace}))

    with pytest.raises(ConfigError, match="pass --kubeconfig or set KUBECONFIG"):
        load_config()
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    with pytest.raises(ConfigError, match="automountServiceAccountToken"):
        load_config()
    saved("home/.kube/config", "home")
    assert load_config().namespace == "home"
    write(tmp_path / "serviceaccount/token", SECRET)
    write(tmp_path / "serviceaccount/namespace", "pod\n")
    assert (load_config().server, load_config().namespace) == ("https://[::1]:443", "pod")
    assert load_config(context="dev").namespace == "home"
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "listed"))
    with pytest.raises(ConfigError, match=r"no file in \$KUBECONFIG exists"):
        load_config()
    saved("listed", "listed")
    assert load_config().namespace == "listed"
    assert load_config("~/.kube/config").namespace == "home"
    with pytest.raises(ConfigError, match="No such file"):
        load_config(tmp_path / "typo")


def test_loading_imports_no_heavy_package(tmp_path):
    script = """
import asyncio, sys
from snapctl.client import api_client
from snapctl.client.auth import credentials, kubeconfig
asyncio.run(credentials.Credentials(kubeconfig.load_config(sys.argv[1])).current())
print([name for name in ("kubernetes", "kubernetes_asyncio", "cryptography") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script, write(tmp_path / "c", GOOD)]) == b"[]\n"


@pytest.mark.parametrize(
    ("host", "no_proxy", "proxied"),
    [
        ("api.corp.test", "", True),
        ("localhost", "", False),
        ("127.0.0.9", "", False),
        ("[::1]:6443", "", False),
        ("api.corp.test", "*", False),
        ("api.corp.test", "other.test, CORP.test", False),
        ("corp.test", "corp.test", False),
        ("corp.test", ".corp.test", True),
        ("api.corp.test", "*.corp.test", False),
        ("notcorp.test", "corp.test", True),
        ("corp.test", "corp.test:443", False),
        ("corp.test:6443", "corp.test:443", True),
        ("192.0.2.1", "192.0.2.0/24", False),
        ("192.0.2.1", "192.0.2.128/25,bad/cidr,,2.1", True),
        ("192.0.2.1:6443", "192.0.2.1:6443", False),
        ("[2001:db8::1]", "192.0.2.0/24,2001:db8::/32", False),
        ("[2001:db8::1]", "[2001:db8:0::1]:443", False),
        ("[2001:db8::1]", "2001:db8::1:443", True),
    ],
)
def test_no_proxy_follows_go(host, no_proxy, proxied):
    chosen = proxy_from_environment(f"https://{host}", {"HTTPS_PROXY": "localhost:3128", "no_proxy": no_proxy})
    assert chosen == ("http://localhost:3128" if proxied else None)


@pytest.mark.parametrize(
    ("environ", "proxy_url", "chosen"),
    [
        ({"HTTP_PROXY": "http://a", "ALL_PROXY": "http://b"}, None, None),
        ({"https_proxy": "http://a", "HTTPS_PROXY": "https://b/"}, None, "https://b"),
        ({"https_proxy": "socks5h://a"}, None, "socks5://a:1080"),
        ({"HTTPS_PROXY": "http://a", "NO_PROXY": "*"}, "http://b:8", "http://b:8"),
    ],
)
def test_the_choice_of_proxy(tmp_path, monkeypatch, environ, proxy_url, chosen):
    for name, value in environ.items():
        monkeypatch.setenv(name, value)
    path = write(tmp_path / "c", document(cluster={"server": "https://corp.test", "proxy-url": proxy_url}))
    assert load_config(path).proxy_url == chosen


names = st.sampled_from(["a", "b", "c"])


@seeded
@given(st.lists(st.tuples(st.sampled_from(["", None]) | names, st.sets(names)), min_size=1, max_size=4))
def test_the_first_definition_and_the_first_current_context_win(tmp_path, monkeypatch, files):
    paths = [write(tmp_path / "empty", ""), tmp_path / "missing", ""]
    for number, (current, contexts) in enumerate(files):
        body = {"cluster": "east", "namespace": f"from-{number}"}
        entries = [{"name": name, "context": body} for name in sorted(contexts)]
        paths.append(write(tmp_path / str(number), GOOD | {"current-context": current, "contexts": entries}))
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, paths)))
    wanted = next((current for current, _ in files if current), None)
    if definers := [number for number, (_, contexts) in enumerate(files) if wanted in contexts]:
        assert load_config().namespace == f"from-{definers[0]}"
    else:
        with pytest.raises(ConfigError, match=r"context|no cluster"):
            load_config()


CLUSTER = {"certificate-authority-data": "YQ==", "proxy-url": "socks5://localhost", "extensions": [{}]}
FULL = [
    document({"exec": EXEC | {"args": ["a"], "env": [{"name": "a"}], "provideClusterInfo": True}}, CLUSTER),
    document({"auth-provider": {"name": "oidc", "config": OIDC}}, CLUSTER),
    document({"token": SECRET, "tokenFile": "t", "as": "a", "as-user-extra": {"k": ["v"]}}, CLUSTER),
    document({"client-certificate": "c", "client-key-data": b64(SECRET)}, CLUSTER),
]
junk = st.recursive(
    st.none() | st.booleans() | st.floats() | st.binary() | st.text() | st.text(":/[]@.%a1\0"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text() | st.integers(), inner, max_size=2),
    max_leaves=3,
)


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def loads_or_explains(path):
    try:
        config = load_config(path)
    except ConfigError as error:
        assert_discreet(error)
    else:
        assert config.server.startswith(("https://", "http://"))
        Credentials(config)


@seeded
@given(st.sampled_from(FULL), st.data())
def test_any_value_anywhere_loads_or_is_explained(tmp_path, original, data):
    damaged = copy.deepcopy(original)
    node, key = data.draw(st.sampled_from(list(places(damaged))))
    node[key] = data.draw(junk)
    loads_or_explains(write(tmp_path / "config", damaged))


@seeded
@given(st.sampled_from(FULL), st.data())
def test_any_damage_to_the_text_loads_or_is_explained(tmp_path, original, data):
    text = yaml.safe_dump(original).encode()
    syntax = [b"!!int ", b"!!bool ", b"!!timestamp ", b"!!set ", b"&a ", b"*a", b"<<: ", b"? ", b'"\\ud800"']
    start = data.draw(st.sampled_from([at + 1 for at, byte in enumerate(text) if byte in b" \n"]))
    patch = data.draw(st.sampled_from(syntax) | st.binary(max_size=4))
    (tmp_path / "config").write_bytes(text[:start] + patch + text[start + data.draw(st.integers(0, 9)) :])
    loads_or_explains(tmp_path / "config")
