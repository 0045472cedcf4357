"""Find, merge and check kubeconfigs by kubectl's rules.

An error names an entry or a field and never quotes a value, which may be a secret. For the same reason it is
raised outside the `except` block: a parser's exception holds the text it choked on.
"""

import base64
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
import yaml

from snapctl.client.auth.config import (
    Config,
    ExecPlugin,
    OidcProvider,
    Pem,
    User,
    parse_proxy,
    proxy_from_environment,
    read_text,
    split_url,
)
from snapctl.errors import ConfigError
from snapctl.model.codec import without_nulls

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
EXEC_V1 = "client.authentication.k8s.io/v1"
EXEC_V1BETA1 = "client.authentication.k8s.io/v1beta1"
MAX_VALUES = 250_000
MAX_DEPTH = 50

T = TypeVar("T")


class _Context(msgspec.Struct):
    """A context of a kubeconfig."""

    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Extension(msgspec.Struct):
    """An entry in a cluster's extensions."""

    name: str = ""
    extension: Any = None


class _Cluster(msgspec.Struct, rename="kebab"):
    """A cluster of a kubeconfig."""

    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[_Extension] = []


class _Variable(msgspec.Struct):
    """An environment variable for an exec plugin."""

    name: str
    value: str = ""


class _Exec(msgspec.Struct, rename="camel"):
    """A user's exec plugin."""

    command: str = ""
    args: list[str] = []
    env: list[_Variable] = []
    api_version: str = ""
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = ""


class _AuthProvider(msgspec.Struct):
    """A user's auth-provider."""

    name: str = ""
    config: dict[str, str] = {}


class _User(msgspec.Struct, rename="kebab"):
    """A user of a kubeconfig."""

    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}
    exec: _Exec | None = None
    auth_provider: _AuthProvider | None = None


class _Named(msgspec.Struct):
    """An entry in the list of clusters, users or contexts."""

    name: str = ""
    cluster: Any = {}
    context: Any = {}
    user: Any = {}


class _Document(msgspec.Struct, rename="kebab"):
    """One kubeconfig file."""

    kind: str = "Config"
    current_context: str = ""
    clusters: list[_Named] = []
    contexts: list[_Named] = []
    users: list[_Named] = []


@dataclass(frozen=True)
class _Entry:
    """One cluster, context or user. Its body is checked only if it is used."""

    file: Path
    kind: str
    name: str
    body: object = field(repr=False)

    @property
    def origin(self) -> str:
        return f"{self.kind} {self.name!r} in {_show(self.file)}"

    def error(self, problem: str) -> ConfigError:
        return ConfigError(f"{self.origin}: {problem}")

    def path(self, value: str) -> Path:
        return self.file.parent / value

    def refuse_placeholder(self, name: str, value: str) -> None:
        if value in ("REDACTED", "DATA+OMITTED"):
            raise self.error(f"{name} is a placeholder; save the file again with `kubectl config view --raw`")

    def pem(self, name: str, file: str, data: str) -> Pem | None:
        """A certificate or key that is given either as a file or as base64 data, or None."""
        if file and data:
            raise self.error(f"both {name} and {name}-data are set; remove one")
        self.refuse_placeholder(f"{name}-data", data)
        if not data:
            return self.path(file) if file else None
        with suppress(ValueError):
            return base64.b64decode("".join(data.split()), validate=True)
        raise self.error(f"{name}-data is not base64; copy it again, whole")


def load_config(kubeconfig: str | os.PathLike[str] | None = None, context: str | None = None) -> Config:
    """Load the settings of `kubeconfig`, else of $KUBECONFIG, the pod's service account or ~/.kube/config."""
    if kubeconfig:
        return _resolve([_absolute(kubeconfig)], context)
    if listed := [_absolute(name) for name in os.environ.get("KUBECONFIG", "").split(os.pathsep) if name]:
        if present := [path for path in dict.fromkeys(listed) if os.path.exists(path)]:
            return _resolve(present, context)
        raise ConfigError(f"no file in $KUBECONFIG exists ({_show(*listed)}); correct the variable or unset it")
    in_pod = bool(os.environ.get("KUBERNETES_SERVICE_HOST") and os.environ.get("KUBERNETES_SERVICE_PORT"))
    if in_pod and not context and os.path.exists(SERVICE_ACCOUNT / "token"):
        return _in_cluster()
    default = _absolute("~/.kube/config")
    if os.path.exists(default):
        return _resolve([default], context)
    fix = "pass --kubeconfig or set KUBECONFIG"
    if in_pod and not context:
        fix = f"set automountServiceAccountToken: true on this pod, or {fix}"
    raise ConfigError(f"no cluster is configured: {_show(default)} does not exist; {fix}")


def stored_oidc_tokens(provider: OidcProvider) -> tuple[str, str]:
    """The id-token and refresh-token that the kubeconfig holds now."""
    _, entries = _merge([provider.kubeconfig])
    entry = entries.get(("user", provider.user))
    stored = _convert(entry.body, _User, entry.origin).auth_provider if entry else None
    settings = stored.config if stored else {}
    return settings.get("id-token", "").strip(), settings.get("refresh-token", "").strip()


def _absolute(path: str | os.PathLike[str]) -> Path:
    # No shell expands the tilde in --kubeconfig=~/file.
    return Path(os.path.expanduser(path)).absolute()


def _show(*paths: Path) -> str:
    return ", ".join(repr(str(path)) for path in paths)


def _in_cluster() -> Config:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"].strip("[]"), os.environ["KUBERNETES_SERVICE_PORT"]
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    if split_url(server, ("https",)) is None:
        raise ConfigError("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are no address; correct them")
    namespace = os.environ.get("POD_NAMESPACE", "")
    if not namespace and os.path.exists(SERVICE_ACCOUNT / "namespace"):
        namespace = read_text(SERVICE_ACCOUNT / "namespace", "the pod's namespace").strip()
    ca, origin = SERVICE_ACCOUNT / "ca.crt", "the pod's service account"
    return Config(
        server=server,
        namespace=namespace or "default",
        proxy_url=proxy_from_environment(server, os.environ),
        ca=ca if os.path.exists(ca) else None,
        user=User(origin=origin, token_file=SERVICE_ACCOUNT / "token"),
        origin=origin,
    )


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """A YAML loader that reads dates, `=` and 12:30 as text, as kubectl does and PyYAML would not."""

    def resolve(self, kind: type[yaml.Node], value: str | None, implicit: object) -> str:
        tag: str = super().resolve(kind, value, implicit)
        if tag.endswith((":timestamp", ":value")) or (value and ":" in value):
            return "tag:yaml.org,2002:str"
        return tag


def _is_oversized(text: str) -> bool:
    """Whether the first YAML document is too large or too deep with its aliases expanded. Nothing is built."""
    total = 0
    anchors: dict[str | None, int] = {}
    unclosed: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.DocumentEndEvent):
            break
        if isinstance(event, yaml.AliasEvent):
            total += anchors.get(event.anchor, 0)
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = 1 + len(event.value) // 100
            total += anchors[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, total))
            anchors[event.anchor] = MAX_VALUES  # an alias inside its own anchor never ends
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = unclosed.pop()
            anchors[anchor] = total - before
        if total > MAX_VALUES or len(unclosed) > MAX_DEPTH:
            return True
    return False


def _parse(path: Path) -> object:
    text = read_text(path, "the kubeconfig")
    try:
        if not _is_oversized(text):
            # To kubectl, a null is the same as no value at all.
            return without_nulls(next(yaml.load_all(text, _Loader), None), in_lists=True)
        problem = "too many values, aliases or levels of nesting; keep only the entries you use"
    except yaml.MarkedYAMLError as error:
        line = f" near line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = f"not valid YAML{line}; check quotes and indentation, and for tabs or non-breaking spaces"
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError):
        # PyYAML's constructors let built-in errors out on a value such as `!!bool maybe`.
        problem = "holds a character or a tagged value that YAML does not allow; save it again as plain text"
    raise ConfigError(f"kubeconfig {_show(path)}: {problem}")


_TYPE_FIXES = {
    "str": "must be text; put it in quotes",
    "bool": "must be true or false, without quotes",
    "array": "must be a list; start each item with '- '",
    "object": "must be a mapping of 'name: value' lines; check the indentation",
}


def _convert(value: object, shape: type[T], origin: str) -> T:
    """Convert a part of a kubeconfig into `shape`, or raise a `ConfigError` that names the field and the fix."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
    expected = re.match(r"Expected `(\w+)", problem)
    fix = _TYPE_FIXES[expected[1]] if expected else "has no name; add one"
    raise ConfigError(f"{origin}: {place.rstrip('`') or 'its content'} {fix}")


def _entries(path: Path, document: _Document) -> Iterator[_Entry]:
    for kind in ("cluster", "context", "user"):
        names = set()
        for item in getattr(document, f"{kind}s"):
            entry = _Entry(path, kind, item.name, getattr(item, kind))
            if item.name in names:
                raise entry.error("defined twice; remove or rename one")
            names.add(item.name)
            yield entry


def _merge(paths: Sequence[Path]) -> tuple[str, dict[tuple[str, str], _Entry]]:
    """Merge kubeconfigs into a current-context and entries by kind and name. The first of each wins, whole."""
    current = ""
    entries: dict[tuple[str, str], _Entry] = {}
    for path in paths:
        origin = f"kubeconfig {_show(path)}"
        document = _convert(_parse(path) or {}, _Document, origin)
        if document.kind not in ("Config", ""):
            raise ConfigError(f"{origin}: its kind is not Config; check that this is the right file")
        current = current or document.current_context
        for entry in _entries(path, document):
            entries.setdefault((entry.kind, entry.name), entry)
    return current, entries


def _resolve(paths: Sequence[Path], context_name: str | None) -> Config:
    """The `Config` of one context of the merged kubeconfigs, by default the current one."""
    current, entries = _merge(paths)

    def known(kind: str) -> str:
        names = [repr(name) for entry_kind, name in entries if entry_kind == kind]
        return ", ".join(names[:10] + ["..."] * (len(names) > 10)) or "none"

    def find(kind: str, name: str, origin: str) -> _Entry:
        if (kind, name) not in entries:
            raise ConfigError(f"{origin}: there is no {kind} {name!r}; add it or name another (found: {known(kind)})")
        return entries[kind, name]

    files = f"kubeconfig {_show(*paths)}"
    if not entries:
        raise ConfigError(f"{files}: no cluster is configured; add one, or pass another file as --kubeconfig")
    if not (context_name or current):
        raise ConfigError(
            f"{files}: current-context is not set; pass --context or run `kubectl config use-context`"
            f" (found: {known('context')})"
        )
    entry = find("context", context_name or current, files)
    context = _convert(entry.body, _Context, entry.origin)
    cluster_entry = find("cluster", context.cluster, entry.origin)
    cluster = _convert(cluster_entry.body, _Cluster, cluster_entry.origin)
    ca = cluster_entry.pem("certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data)
    if ca is not None and cluster.insecure_skip_tls_verify:
        raise cluster_entry.error("both a certificate authority and insecure-skip-tls-verify are set; remove one")
    server = _server(cluster_entry, cluster.server, secure=ca is not None or cluster.insecure_skip_tls_verify)
    if cluster.proxy_url:
        proxy_url: str | None = parse_proxy(cluster.proxy_url, f"{cluster_entry.origin}: proxy-url")
    else:
        proxy_url = proxy_from_environment(server, os.environ)
    return Config(
        server=server,
        namespace=context.namespace or "default",
        tls_server_name=cluster.tls_server_name or None,
        proxy_url=proxy_url,
        disable_compression=cluster.disable_compression,
        ca=ca,
        insecure=cluster.insecure_skip_tls_verify,
        user=_user(find("user", context.user, entry.origin), cluster) if context.user else User(entry.origin),
        origin=cluster_entry.origin,
    )


def _server(entry: _Entry, url: str, *, secure: bool) -> str:
    url = url.strip()
    if "://" not in url:
        url = f"https://{url}" if secure else f"http://{url}"
    parts = split_url(url, ("http", "https"))
    if parts is None:
        raise entry.error("server is missing or not a URL; write it as https://host:port or https://[::1]:port")
    if "@" in parts.netloc:
        raise entry.error("server holds a user name; move the credentials to an entry under users")
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}"


def _user(entry: _Entry, cluster: _Cluster) -> User:
    user = _convert(entry.body, _User, entry.origin)
    certificate = entry.pem("client-certificate", user.client_certificate, user.client_certificate_data)
    key = entry.pem("client-key", user.client_key, user.client_key_data) if certificate else None
    if certificate and not key:
        raise entry.error("the client certificate has no key; add client-key or client-key-data")
    entry.refuse_placeholder("token", user.token)
    has_token = bool(user.token or user.token_file)
    if has_token and user.username:
        raise entry.error("both a token and a username are set; remove one")
    if user.exec and user.auth_provider:
        raise entry.error("both exec and auth-provider are set; remove one")
    provider: ExecPlugin | OidcProvider | None = None
    if not (has_token or user.username):  # what is written in the file wins over what must be fetched
        if user.auth_provider:
            provider = _oidc(entry, user.auth_provider)
        elif user.exec and not certificate:
            provider = _exec_plugin(entry, user.exec, cluster)
    return User(
        origin=entry.origin,
        token=user.token.strip(),
        token_file=entry.path(user.token_file) if user.token_file else None,
        basic=(user.username, user.password) if user.username else None,
        certificate=certificate,
        key=key,
        provider=provider,
        impersonation=_impersonation(entry, user),
    )


def _impersonation(entry: _Entry, user: _User) -> tuple[tuple[str, str], ...]:
    headers = [("Impersonate-Uid", user.as_uid)] if user.as_uid else []
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if user.as_user.strip():
        headers.insert(0, ("Impersonate-User", user.as_user))
    elif headers or user.as_user:
        raise entry.error("impersonation needs a user; set `as`, or remove as-uid, as-groups and as-user-extra")
    if not all(value.isprintable() for _, value in headers):
        raise entry.error("a value of as, as-uid, as-groups or as-user-extra has a control character; remove it")
    return tuple(headers)


def _exec_plugin(entry: _Entry, plugin: _Exec, cluster: _Cluster) -> ExecPlugin:
    if not plugin.command:
        raise entry.error("exec has no command; add one")
    if plugin.api_version not in (EXEC_V1, EXEC_V1BETA1):
        raise entry.error(f"exec.apiVersion is missing or obsolete; set it to {EXEC_V1} or {EXEC_V1BETA1}")
    mode = plugin.interactive_mode or ("IfAvailable" if plugin.api_version == EXEC_V1BETA1 else "")
    if mode not in ("Never", "IfAvailable", "Always"):
        raise entry.error("exec.interactiveMode is missing or unknown; set it to Never, IfAvailable or Always")
    return ExecPlugin(
        # A bare name is looked up in $PATH.
        command=str(entry.path(plugin.command)) if os.path.dirname(plugin.command) else plugin.command,
        api_version=plugin.api_version,
        args=tuple(plugin.args),
        env=tuple((variable.name, variable.value) for variable in plugin.env),
        interactive_mode=mode,
        install_hint=" ".join(plugin.install_hint.split()),
        cluster_info=_cluster_info(cluster) if plugin.provide_cluster_info else None,
    )


def _cluster_info(cluster: _Cluster) -> dict[str, object]:
    """What an exec plugin with `provideClusterInfo` is told about the cluster."""
    extensions = {item.name: item.extension for item in cluster.extensions}
    optional = {
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    return {
        "server": cluster.server,
        "config": extensions.get("client.authentication.k8s.io/exec"),
        **{name: value for name, value in optional.items() if value},
    }


def _oidc(entry: _Entry, provider: _AuthProvider) -> OidcProvider:
    if provider.name != "oidc":
        successors = {"gcp": "gke-gcloud-auth-plugin", "azure": "kubelogin"}
        successor = successors.get(provider.name, "an exec plugin")
        raise entry.error(f"auth-provider {provider.name!r} is not supported, nor by kubectl; use {successor}")
    settings = provider.config
    issuer = settings.get("idp-issuer-url", "").rstrip("/")
    if split_url(issuer, ("http", "https")) is None or not settings.get("client-id"):
        raise entry.error("the oidc auth-provider lacks a client-id or a URL in idp-issuer-url; set both")
    ca_data = settings.get("idp-certificate-authority-data", "")
    ca_file = "" if ca_data else settings.get("idp-certificate-authority", "")
    return OidcProvider(
        kubeconfig=entry.file,
        user=entry.name,
        issuer=issuer,
        client_id=settings["client-id"],
        client_secret=settings.get("client-secret", ""),
        ca=entry.pem("idp-certificate-authority", ca_file, ca_data),
        proxy_url=proxy_from_environment(issuer, os.environ),
    )
