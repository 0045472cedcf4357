"""A simple validator of ConfigMaps, as ours and as kopf's. `python -m benchmarks.validator PORT` runs kopf's."""

import sys
from collections.abc import Mapping
from typing import Any

from snapctl import DeniedError, Resource, Review, Validate


class Settings(Resource, api_version="v1", kind="ConfigMap"):
    data: Mapping[str, str] = {}


async def check(settings: Settings, review: Review[Settings]) -> None:
    if "forbidden" in settings.data:
        raise DeniedError("it has a forbidden key")


validator = Validate(Settings, check)


def _run_kopf(port: int, certificate: str, key: str) -> None:
    import kopf
    import uvloop

    @kopf.on.startup()
    async def configure(settings: kopf.OperatorSettings, **_: Any) -> None:
        settings.posting.enabled = False
        settings.admission.server = kopf.WebhookServer(addr="127.0.0.1", port=port, certfile=certificate, pkeyfile=key)

    @kopf.on.validate("configmaps", id="check")
    async def check(body: kopf.Body, **_: Any) -> None:
        if "forbidden" in body.get("data", {}):
            raise kopf.AdmissionError("it has a forbidden key")

    uvloop.run(kopf.operator(standalone=True, namespaces=["bench"]))


if __name__ == "__main__":
    _run_kopf(int(sys.argv[1]), *sys.argv[2:])
