"""The release's examples run unchanged. They run as processes, since their metrics clash with today's examples'."""

import signal

from snapctl import untyped
from tests.release.sites import CONFIG, DEPLOYMENT, NAMESPACE, SECRET, SERVICE, SHARE, Site, marks
from tests.support.processes import run_async, started

GUEST = untyped("examples.snapctl.io/v1", "Guest", plural="guests")
WEBSITE = untyped("examples.snapctl.io/v1", "Website", plural="websites")
TARGETS = ("greeter:controller", "replicator:controller", "website:controller")


async def greeter_greets(site):
    await site.create(GUEST, "ada", spec={"salutation": "Welcome"})
    await site.cluster.wait_for(GUEST, "ada", lambda it: it["status"] == {"greetedWith": "Welcome, ada!"})
    assert (await site.client.get(CONFIG, "ada"))["data"] == {"greeting": "Welcome, ada!"}


async def replicator_copies_and_withdraws(site):
    await site.create(NAMESPACE, site.other, {"annotations": {"examples.snapctl.io/accept-from": site.name}})
    await site.create(SECRET, "login", {"labels": {"examples.snapctl.io/shareable": "true"}}, data={"key": "AP8A"})
    await site.create(SHARE, "login")
    await site.cluster.wait_for(SHARE, "login", lambda it: it["status"]["copies"] == 1)
    assert (await site.client.get(SECRET, "login", site.other))["data"] == {"key": "AP8A"}
    await site.delete(SHARE, "login")
    assert await site.names(SECRET, site.other) == []


async def website_rolls_out(site):
    website = await site.create(WEBSITE, "shop", spec={"image": "shop:1"})
    await site.cluster.wait_for(WEBSITE, "shop", lambda it: it["status"]["conditions"][0]["reason"] == "RollingOut")
    assert await site.names(SERVICE) == ["shop"]
    counts = dict.fromkeys(
        ["observedGeneration", "replicas", "updatedReplicas", "readyReplicas", "availableReplicas"], 1
    )
    await site.change(DEPLOYMENT, "shop", {"status": counts}, "status")
    await site.cluster.wait_for(WEBSITE, "shop", lambda it: it["status"]["conditions"][0]["reason"] == "RolledOut")
    await site.cluster.eventually(lambda: site.cluster.events(website, "RolledOut"))


async def reloader_follows_a_config_map(site):
    def checksum(deployment):
        return marks(deployment["spec"]["template"])["examples.snapctl.io/config-checksum"]

    await site.create(CONFIG, "settings", data={"mode": "a"})
    pod = {"metadata": {"labels": {"app": "app"}}, "spec": {"containers": [{"name": "app", "image": "app:1"}]}}
    spec = {"selector": {"matchLabels": {"app": "app"}}, "template": pod}
    await site.create(DEPLOYMENT, "app", {"labels": {"examples.snapctl.io/reload-on": "settings"}}, spec=spec)
    first = checksum(await site.cluster.wait_for(DEPLOYMENT, "app", checksum))
    await site.change(CONFIG, "settings", {"data": {"mode": "b"}})
    await site.cluster.wait_for(DEPLOYMENT, "app", lambda it: checksum(it) != first)


async def test_each_example_does_its_job(release, cluster, tmp_path):
    site = Site(cluster, tmp_path)
    options = {"cwd": release / "examples", "KUBECONFIG": cluster.kubeconfig}
    async with started("reloader.py", program="python", **options) as reloader:
        printed = await run_async("crds", *TARGETS, **options)
        assert printed.returncode == 0, printed.stderr
        await cluster.install(printed.stdout)
        async with started("run", *TARGETS, f"--namespace={site.name},{site.other}", **options) as controllers:
            await reloader_follows_a_config_map(site)
            await controllers.said("started")
            await greeter_greets(site)
            await replicator_copies_and_withdraws(site)
            await website_rolls_out(site)
            for each in (reloader, controllers):
                each.process.send_signal(signal.SIGINT)
            assert [await each.ended() for each in (reloader, controllers)] == [0, 0]
