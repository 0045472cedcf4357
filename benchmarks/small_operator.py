"""An operator with one child and a status, as ours and as kopf's. `python -m benchmarks.small_operator` runs kopf's."""

from collections.abc import Mapping
from typing import Any

from snapctl import Context, Controller, Model, ObjectMeta, Resource


class PageSpec(Model):
    text: str


class PageStatus(Model):
    config_map: str = ""


class Page(Resource, api_version="bench.example.com/v1", plural="pages"):
    spec: PageSpec
    status: PageStatus | None = None


class Content(Resource, api_version="v1", kind="ConfigMap"):
    data: Mapping[str, str] = {}


async def reconcile(page: Page, ctx: Context) -> None:
    child = await ctx.apply(Content(metadata=ObjectMeta(name=page.metadata.name), data={"text": page.spec.text}))
    await ctx.set_status(PageStatus(config_map=child.metadata.name))


controller = Controller(Page, reconcile, owns=[Content])


def _run_kopf() -> None:
    import kopf
    import uvloop
    from lightkube import AsyncClient
    from lightkube.resources.core_v1 import ConfigMap

    client: Any = AsyncClient(field_manager="page")

    @kopf.on.login()
    def login(**arguments: Any) -> Any:
        return kopf.login_with_kubeconfig(**arguments)

    @kopf.on.create("pages")
    @kopf.on.update("pages")
    async def reconcile(name: str | None, spec: kopf.Spec, patch: kopf.Patch, **_: Any) -> None:
        child = {"metadata": {"name": name}, "data": {"text": spec["text"]}}
        kopf.adopt(child)
        await client.apply(ConfigMap.from_dict(child), force=True)
        patch.status["configMap"] = name

    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    uvloop.run(kopf.operator(standalone=True, namespaces=["bench"], settings=settings))


if __name__ == "__main__":
    _run_kopf()
