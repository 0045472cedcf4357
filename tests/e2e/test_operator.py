"""A user's operator, from `snapctl new` to pods that answer the API server through their Service."""

import asyncio

from images.buildah import Buildah
from snapctl import untyped
from tests.snapctl_controllers.backup.support import manifest
from tests.support.processes import run

HOME = "operator"
POD, CONFIG_MAP = untyped("v1", "Pod"), untyped("v1", "ConfigMap")
OLD_VERSION_AND_CHECK = """
class OldSpec(Model):
    text: str


class OldBlog(Resource, api_version="example.com/v1alpha1", kind="Blog", plural="blogs"):
    spec: OldSpec


def up(old):
    return Blog(metadata=old.metadata, spec=BlogSpec(message=old.spec.text))


def down(blog):
    return OldBlog(metadata=blog.metadata, spec=OldSpec(text=blog.spec.message))


async def check(blog, review):
    if not blog.spec.message:
        raise DeniedError("say something")


"""
EDITS = {
    "from snapctl import ": "from snapctl import DeniedError, Validate, Version, ",
    "class BlogStatus(": OLD_VERSION_AND_CHECK + "class BlogStatus(",
    "strict=True,": "strict=True, also_serves=[Version(OldBlog, up=up, down=down)],",
    'report_errors="Ready"': 'report_errors="Ready", webhooks=[Validate(Blog, check)]',
}


def snapctl(*arguments, cwd):
    result = run(*arguments, cwd=cwd)
    assert result.returncode == 0, result.stderr
    return result.stdout


def deploy(node, folder):
    snapctl("new", "blog", cwd=folder)
    project = folder / "blog"
    source = (project / "blog.py").read_text()
    for old, new in EDITS.items():
        assert source.count(old) == 1
        source = source.replace(old, new)
    (project / "blog.py").write_text(source)
    with (project / "Dockerfile").open("a") as dockerfile:
        dockerfile.write("RUN pip show kube-snapctl\n")  # so `pip install` adds a package where the operator finds it

    buildah = Buildah()  # on the network with no way out, so the build can ask no package index
    buildah.build(project, "blog:test")
    buildah.save("blog:test", folder / "blog.tar")
    node.load(folder / "blog.tar")
    (folder / "blog.tar").unlink()

    node.add_restricted_namespace(HOME)
    for command, *flags in (["crds"], ["manifests", "--image=blog:test"]):
        manifests = snapctl(command, "blog:controller", f"--namespace={HOME}", *flags, cwd=project)
        node.kubectl("apply", "--warnings-as-errors", "--filename=-", stdin=manifests)
    node.kubectl("rollout", "status", f"--namespace={HOME}", "deployment/blog", "--timeout=180s")


async def works(cluster, node, name):
    """An old client's object is checked, converted both ways and reconciled, with no failed request."""
    old = manifest("example.com/v1alpha1", "Blog", name, cluster.namespace, spec={"text": ""})
    assert "say something" in node.apply(old, check=False).stderr
    node.apply(old | {"spec": {"text": f"hello {name}"}})
    await cluster.wait_for(CONFIG_MAP, name, lambda it: it["data"] == {"message": f"hello {name}"}, timeout=90)
    listed = await cluster.client.list(untyped("example.com/v1alpha1", "Blog", plural="blogs"), cluster.namespace)
    assert {"text": f"hello {name}"} in [each["spec"] for each in listed]


async def answers(cluster, node):
    """Wait until the API server has heard of a ready endpoint."""
    probe = manifest("example.com/v1alpha1", "Blog", "probe", cluster.namespace, spec={"text": ""})
    await cluster.eventually(lambda: "say something" in node.apply(probe, check=False).stderr, timeout=120)


async def test_it_answers_through_its_service_also_after_its_pods_restart(cluster, node, tmp_path):
    deploy(node, tmp_path)
    await answers(cluster, node)
    await works(cluster, node, "first")

    # One after another: not one write fails.
    node.kubectl("rollout", "restart", f"--namespace={HOME}", "deployment/blog")
    status = ["rollout", "status", f"--namespace={HOME}", "deployment/blog", "--timeout=180s"]
    rollout = asyncio.create_task(asyncio.to_thread(node.kubectl, *status))
    write = manifest("example.com/v1alpha1", "Blog", "write", cluster.namespace, spec={"text": "hello"})
    while not rollout.done() or len(await cluster.client.list(POD, HOME)) > 2:
        await cluster.client.create(write, dry_run=True)
        await asyncio.sleep(0.05)
    await rollout

    # All at once, with nobody left to convert while the new pods fill their caches.
    pods = await cluster.client.list(POD, HOME)
    assert len(pods) == 2
    node.kubectl("delete", "pods", "--all", f"--namespace={HOME}", "--grace-period=1")
    await answers(cluster, node)
    await works(cluster, node, "second")
    for pod in await cluster.client.list(POD, HOME):
        assert pod["metadata"]["uid"] not in [each["metadata"]["uid"] for each in pods]
        assert [each["restartCount"] for each in pod["status"].get("containerStatuses", ())] in ([], [0])
