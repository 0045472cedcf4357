"""Interpreting the `csi.storage.k8s.io/` parameters of a snapshot class, which name the driver's Secret."""

import re
from collections.abc import Mapping

from snapctl import Key
from snapctl_controllers.api.keys import RESERVED_PARAMETER_PREFIX, SECRET_NAME, SECRET_NAMESPACE
from snapctl_controllers.common.names import is_namespace_name, is_object_name

_KNOWN = {
    f"{RESERVED_PARAMETER_PREFIX}{secret}-secret-{part}"
    for secret in ("snapshotter", "snapshotter-list", "group-snapshotter", "group-snapshotter-get")
    for part in ("name", "namespace")
}


def secret_annotations(parameters: Mapping[str, str], snapshot: Key, content_name: str) -> dict[str, str]:
    """The annotations that tell a content's driver which Secret to use. Raises ValueError for bad parameters."""
    for key in sorted(parameters):
        # A sidecar meets such a key only after marking the content, which then can never be deleted.
        if key.startswith(RESERVED_PARAMETER_PREFIX) and key not in _KNOWN:
            raise ValueError(f"no sidecar knows the parameter {key}; correct or remove it")
    name_key, namespace_key = (
        f"{RESERVED_PARAMETER_PREFIX}snapshotter-secret-{part}" for part in ("name", "namespace")
    )
    if name_key not in parameters and namespace_key not in parameters:
        return {}
    if not (parameters.get(name_key) and parameters.get(namespace_key)):
        raise ValueError(f"give both {name_key} and {namespace_key}, or neither")

    tokens = {"volumesnapshotcontent.name": content_name, "volumesnapshot.namespace": snapshot.namespace}
    namespace = _expand(namespace_key, parameters, tokens)
    name = _expand(name_key, parameters, {**tokens, "volumesnapshot.name": snapshot.name})
    if not is_namespace_name(namespace):
        raise ValueError(f"{namespace_key} gives {namespace!r}, which no namespace can be named; correct it")
    if not is_object_name(name):
        raise ValueError(f"{name_key} gives {name!r}, which no Secret can be named; correct it")
    return {SECRET_NAME: name, SECRET_NAMESPACE: namespace}


def _expand(key: str, parameters: Mapping[str, str], tokens: Mapping[str, str]) -> str:
    """The parameter `key`, with each ${token} in it replaced. Raises ValueError for an unknown token."""

    def value(token: re.Match[str]) -> str:
        if token[1] not in tokens:
            raise ValueError(f"{key} cannot use {token[0]}; use {' or '.join(f'${{{name}}}' for name in tokens)}")
        return tokens[token[1]]

    return re.sub(r"\$\{([^}]*)\}", value, parameters[key])
