"""The `rollback` reconciler: it puts the data of snapshots back into their claims, as a VolumeSnapshotRestore asks.

Its stages, each with a deadline:

1. Resolving: `sources` finds the snapshot of each claim, and `checks` whatever would make the rollback fail later.
2. Filling: the new volumes are filled while the application runs.
3. Stopping: `stopping` scales the workloads to 0, and waits for their pods.
4. Protecting: `safety` takes a snapshot of each claim.
5. Swapping: each claim is deleted, and created again on its new volume.
6. Swapped: the old volumes are let go, and the workloads start.

`steps` moves through them. After a failure or a deletion, `ending` undoes what was done.
"""
