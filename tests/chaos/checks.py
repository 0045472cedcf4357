"""The promises, checked against the API server, the files on disk and the processes themselves."""

import asyncio
import random
import signal
import time
from functools import partial
from urllib.parse import parse_qs, urlsplit

from informers import Key
from snapctl import untyped
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent, keys
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim, Volume
from tests.chaos import applications, stories
from tests.chaos.last_good import files_in
from tests.chaos.world import Violation, insisting

# Python gives little back to the system. The connection pools, the threads of backups and the memories of events
# and notices all fill up to their limits.
MEMORY_SLACK_MIB = 24


def expect_none(problems):
    if problems:
        raise Violation("\n".join(problems))


async def in_the_end(world, check, *arguments):
    """Wait until `check` finds no problem."""
    deadline = time.monotonic() + world.patience
    while (problems := await check(*arguments)) and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
    expect_none(problems)


async def _contents(world):
    everyones = await insisting(world.client.list, VolumeSnapshotContent)
    return [each for each in everyones if each.spec.volume_snapshot_ref.namespace == world.namespace]


def _unmatched(what, found, wanted):
    leaked, lost = sorted(set(found) - set(wanted)), sorted(set(wanted) - set(found))
    return [f"{what} {name} is leaked" for name in leaked] + [f"{what} {name} is lost" for name in lost]


async def storage_problems(world):
    """Objects and directories match one to one, and nothing is held. For a time when users are idle."""
    snapshots, claims, contents = await world.list(VolumeSnapshot), await world.list(Claim), await _contents(world)
    volumes = [
        each for each in await insisting(world.client.list, Volume) if each.claim_key.namespace == world.namespace
    ]
    owners = {each.metadata.uid for each in snapshots} | world.retained.keys()
    volume_names = [f"pvc-{each.metadata.uid}" for each in claims]

    def on_disk(shelf):
        return [path.name for path in (world.store / shelf).iterdir()]

    problems = [
        *_unmatched("content", [each.metadata.name for each in contents], [f"snapcontent-{uid}" for uid in owners]),
        *_unmatched("the data of", on_disk("snapshots"), [f"snapshot-{uid}" for uid in owners]),
        *_unmatched("volume", [each.metadata.name for each in volumes], volume_names),
        *_unmatched("the directory of", on_disk("volumes"), volume_names),
        *_unmatched("backup file", [str(path) for path in (world.folder / "backups").rglob("*.json")], []),
        *_unmatched("the swap of", [it.metadata.name for it in volumes if keys.SWAP_OWNER in it.metadata.labels], []),
        *_unmatched("scratch entry", on_disk("scratch/volumes") + on_disk("scratch/snapshots"), []),
    ]
    for each in (*snapshots, *contents, *claims, *volumes):
        held = set(each.metadata.finalizers)
        if isinstance(each, Claim) and not each.metadata.deletion_timestamp:
            held.discard("kubernetes.io/pvc-protection")
        elif not each.metadata.deletion_timestamp:
            held = each.metadata.annotations.keys() & {keys.BEING_CREATED}
        problems += [f"{name} is stuck on {type(each).__name__} {each.metadata.name}" for name in sorted(held)]
    return problems


async def rule_problems(world):
    """Every pre rule has been followed by its post rule. For a time when no backup or run is under way."""
    last = {pod: rule for rule, pod in map(str.split, world.kubelet.log)}
    return [f"pod {pod} got a pre rule, and no post rule after it" for pod, rule in last.items() if rule == "pre"]


async def applications_are_whole(world):
    expect_none(world.last_good.problems)
    await in_the_end(world, rule_problems, world)


async def snapshots_restore(world):
    async def restore(name, files):
        if not (snapshot := await insisting(world.client.find, VolumeSnapshot, name)) or not snapshot.ready:
            raise Violation(f"{name} was ready and not deleted, but is now {snapshot}")
        await world.add_claim(f"{name}-checked", name)
        await world.expect_restored(f"{name}-checked", files)

    await asyncio.gather(*(restore(name, files) for name, files in world.kept.items()))
    expect_none(
        [
            f"the retained data of snapshot {uid} has other bytes"
            for uid, files in world.retained.items()
            if files_in(world.store / "snapshots" / f"snapshot-{uid}" / "data") != files
        ]
    )


async def delete_everything(world):
    for kind in (VolumeSnapshotSchedule, VolumeSnapshot, Claim):
        for each in await world.list(kind):
            await insisting(world.client.delete, each)
    for content in await _contents(world):
        if content.spec.volume_snapshot_ref.uid in world.retained:
            await insisting(world.client.patch, content, {"spec": {"deletionPolicy": "Delete"}})
            await insisting(world.client.delete, content)
    world.kept.clear()
    world.retained.clear()


async def everything_can_be_deleted(world):
    await delete_everything(world)
    await in_the_end(world, storage_problems, world)


async def cache_problems(world):
    problems = []
    for replica in world.replicas:
        for cache in (await replica.report())["caches"]:
            api_version, name, plural, namespaced = cache["kind"]
            kind = untyped(api_version, name, plural=plural, namespaced=namespaced)
            listed = await insisting(world.client.list, kind, cache["namespace"], labels=cache["labels"])
            live = {str(Key.of(it)): [it["metadata"]["uid"], it["metadata"]["resourceVersion"]] for it in listed}
            problems += [
                f"{replica.name} caches {name} {key} as {cache['objects'].get(key)}, but it is {live.get(key)}"
                for key in sorted(live.keys() | cache["objects"].keys())
                if live.get(key) != cache["objects"].get(key)
            ]
    return problems


async def holdings(world):
    """By role, since the replicas trade places."""
    found = {}
    for replica in world.replicas:
        report = await replica.report()
        role = "leader" if report["leader"] else "standby" if replica.name.startswith("replica") else replica.name
        age = time.monotonic() - replica.started_at
        found[role] = {"age": age, **{name: report[name] for name in ("tasks", "descriptors", "memory")}}
    return found


async def holdings_at_rest(world):
    """A process holds one connection less while it renews a watch, and one more while it renews the Lease."""
    samples = []
    while len(samples) < 5:
        if len(sample := await holdings(world)) == len(world.replicas):
            samples.append(sample)
    return {
        role: {name: sorted(sample[role][name] for sample in samples)[2] for name in held}
        for role, held in samples[0].items()
    }


async def growth_problems(world, before, after):
    """`after` is filled in, for the record."""
    after.update(await holdings_at_rest(world))
    return [
        f"{role} has grown in {name}, from {before[role][name]:g} to {after[role][name]:g}"
        for role in before
        for name, slack in (("tasks", 0), ("descriptors", 0), ("memory", MEMORY_SLACK_MIB))
        if after[role][name] > before[role][name] + slack
    ]


def log_problems(world):
    return [f"{each.log} has a traceback" for each in world.replicas if "Traceback" in each.log.read_text()]


async def paused_leader_starts_no_write(world, lease_duration, meanwhile):
    """`meanwhile` gives the leader work that it finds on waking."""
    leader = await world.leader()
    starts, seen = leader.starts, len(leader.relay.requests)
    leader.signal(signal.SIGSTOP)
    try:
        await asyncio.gather(asyncio.sleep(lease_duration + 0.5), meanwhile())
    finally:
        woken = time.monotonic()
        leader.signal(signal.SIGCONT)
    while leader.alive and leader.starts == starts and time.monotonic() < woken + world.patience:
        await asyncio.sleep(0.02)
    # Its successor in the same place has a start time of its own, and a right to write.
    until = leader.started_at if leader.starts != starts else time.monotonic()
    problems = [
        f"{leader.name} woke without the Lease, and sent {request.verb} {request.resource} {request.name}"
        for request in leader.relay.requests[seen:]
        if request.is_write and request.resource != "leases" and woken < left_at(request) < until
    ]
    still_running = leader.alive and leader.starts == starts
    expect_none(problems + ([f"{leader.name} did not exit without the Lease"] if still_running else []))


def left_at(request):
    return float(parse_qs(urlsplit(request.path).query).get("leaving", [request.at])[0])


async def work_resumes_after_silence(world, limit):
    """Seconds from the silencing of every connection until a snapshot that is ordered then is ready."""
    await world.add_claim("silence")
    files = await world.write("silence", "silence")
    await in_the_end(world, storage_problems, world)
    for replica in world.replicas:
        replica.relay.silence()
    silenced = time.monotonic()
    await world.add_snapshot("silence", "silence")
    await world.ready("silence")
    world.kept["silence"] = files
    if (seconds := time.monotonic() - silenced) > limit:
        raise Violation(f"work resumed {seconds:.1f} s after the silence; the limit is {limit:g} s")
    return seconds


async def warm_up(world):
    """Every path has run once, so that what it loads does not count as growth."""
    restores = [partial(applications.back_up_and_restore, storage=each) for each in applications.STORAGE]
    all_stories = (*stories.STORIES, *applications.STORIES[1:], *restores)
    await asyncio.gather(*(story(world, f"warm-{n}", random.Random(n)) for n, story in enumerate(all_stories)))
    await everything_can_be_deleted(world)
