"""Interpreting the `csi.storage.k8s.io/` parameters of a snapshot class, which name the driver's Secret."""

import re
from collections.abc import Mapping

from snapctl import Key
from snapctl_controllers.api.keys import (
    GROUP_SECRET_NAME,
    GROUP_SECRET_NAMESPACE,
    RESERVED_PARAMETER_PREFIX,
    SECRET_NAME,
    SECRET_NAMESPACE,
)
from snapctl_controllers.common.names import is_namespace_name, is_object_name

_KNOWN = {
    f"{RESERVED_PARAMETER_PREFIX}{secret}-secret-{part}"
    for secret in ("snapshotter", "snapshotter-list", "group-snapshotter", "group-snapshotter-get")
    for part in ("name", "namespace")
}


def secret_annotations(parameters: Mapping[str, str], snapshot: Key, content_name: str) -> dict[str, str]:
    """The annotations that tell a content's driver which Secret to use. Raises ValueError for bad parameters."""
    secret = _secret(parameters, "snapshotter", "volumesnapshot", snapshot, content_name)
    return {SECRET_NAME: secret.name, SECRET_NAMESPACE: secret.namespace} if secret else {}


def group_secret_annotations(parameters: Mapping[str, str], group: Key, content_name: str) -> dict[str, str]:
    """The same for a group content, from the parameters of a group class."""
    secret = _secret(parameters, "group-snapshotter", "volumegroupsnapshot", group, content_name)
    return {GROUP_SECRET_NAME: secret.name, GROUP_SECRET_NAMESPACE: secret.namespace} if secret else {}


def _secret(parameters: Mapping[str, str], prefix: str, kind: str, owner: Key, content_name: str) -> Key | None:
    """The Secret that the two parameters with this prefix name, if any. `kind` starts the names of their tokens."""
    for key in sorted(parameters):
        # A sidecar meets such a key only after marking the content, which then can never be deleted.
        if key.startswith(RESERVED_PARAMETER_PREFIX) and key not in _KNOWN:
            raise ValueError(f"no sidecar knows the parameter {key}; correct or remove it")
    name_key, namespace_key = (f"{RESERVED_PARAMETER_PREFIX}{prefix}-secret-{part}" for part in ("name", "namespace"))
    if name_key not in parameters and namespace_key not in parameters:
        return None
    if not (parameters.get(name_key) and parameters.get(namespace_key)):
        raise ValueError(f"give both {name_key} and {namespace_key}, or neither")

    tokens = {f"{kind}content.name": content_name, f"{kind}.namespace": owner.namespace}
    namespace = _expand(namespace_key, parameters, tokens)
    name = _expand(name_key, parameters, {**tokens, f"{kind}.name": owner.name})
    if not is_namespace_name(namespace):
        raise ValueError(f"{namespace_key} gives {namespace!r}, which no namespace can be named; correct it")
    if not is_object_name(name):
        raise ValueError(f"{name_key} gives {name!r}, which no Secret can be named; correct it")
    return Key(namespace, name)


def _expand(key: str, parameters: Mapping[str, str], tokens: Mapping[str, str]) -> str:
    """The parameter `key`, with each ${token} in it replaced. Raises ValueError for an unknown token."""

    def value(token: re.Match[str]) -> str:
        if token[1] not in tokens:
            raise ValueError(f"{key} cannot use {token[0]}; use {' or '.join(f'${{{name}}}' for name in tokens)}")
        return tokens[token[1]]

    return re.sub(r"\$\{([^}]*)\}", value, parameters[key])
