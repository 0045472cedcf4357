"""What users do. Each story has a claim of its own, and deletes what it does not mean to keep."""

import asyncio

from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.storage import Claim


async def _filled_claim(world, name, chance):
    await world.add_claim(name)
    return await world.write(name, chance.random())


async def keep(world, name, chance):
    """The volume changes after the snapshot, so a snapshot that was taken again would show."""
    files = await _filled_claim(world, name, chance)
    await world.add_snapshot(name, name)
    await world.ready(name)
    world.kept[name] = files
    await world.write(name, chance.random())
    if chance.random() < 0.5:
        await world.delete(Claim, name)


async def restore_and_delete_at_once(world, name, chance):
    files = await _filled_claim(world, name, chance)
    await world.add_snapshot(name, name)
    await world.ready(name)
    await world.delete(Claim, name)
    await world.add_claim(f"{name}-restored", name)
    await world.delete(VolumeSnapshot, name)
    await world.expect_restored(f"{name}-restored", files)


async def give_up_a_snapshot(world, name, chance):
    await _filled_claim(world, name, chance)
    await world.add_snapshot(name, name)
    await asyncio.sleep(chance.uniform(0, 0.15))
    await world.delete(VolumeSnapshot, name)
    await world.delete(Claim, name)


async def give_up_a_restore(world, name, chance):
    await _filled_claim(world, name, chance)
    await world.add_snapshot(name, name)
    await world.ready(name)
    await world.add_claim(f"{name}-restored", name)
    await asyncio.sleep(chance.uniform(0, 0.05))
    for kind, each in chance.sample([(Claim, f"{name}-restored"), (VolumeSnapshot, name), (Claim, name)], 3):
        await world.delete(kind, each)


async def delete_the_claim_under_two_snapshots(world, name, chance):
    """Once they have contents, the claim must last until both are ready."""
    files, names = await _filled_claim(world, name, chance), [f"{name}-a", f"{name}-b"]
    for each in names:
        await world.add_snapshot(each, name)
    for each in names:
        await world.until(
            world.snapshots,
            each,
            lambda it: it and it.status and it.status.bound_volume_snapshot_content_name,
            "has no content",
        )
    await world.delete(Claim, name)
    for each in names:
        await world.ready(each)
    world.kept[names[0]] = files
    await world.delete(VolumeSnapshot, names[1])


async def retain_and_reuse_the_name(world, name, chance):
    files = await _filled_claim(world, name, chance)
    await world.add_snapshot(name, name, "Retain")
    world.retained[(await world.ready(name)).metadata.uid] = files
    await world.delete(VolumeSnapshot, name)
    await world.until(world.snapshots, name, lambda it: it is None, "is not gone")
    files = await world.write(name, chance.random())
    await world.add_snapshot(name, name)
    await world.add_claim(f"{name}-restored", name)
    await world.expect_restored(f"{name}-restored", files)
    await world.delete(VolumeSnapshot, name)
    await world.delete(Claim, name)


STORIES = (
    keep,
    restore_and_delete_at_once,
    give_up_a_snapshot,
    give_up_a_restore,
    delete_the_claim_under_two_snapshots,
    retain_and_reuse_the_name,
)
