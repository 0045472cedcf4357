"""Giving claims new volumes that are filled from snapshots or by movers: fill first, then swap.

`swap.VolumeSwap` moves forward, and `undo.undo_swaps` moves back. Both take one step a pass, and decide it from live
reads alone, so they resume after a crash at any write.

1. The new volume is filled under a *staging claim* of another name, while the application runs on.
2. The old volume is set to Retain, and gets a record of all that is needed to go on or to go back.
3. The new volume is reserved for the claim's name, so a claim that someone else re-creates binds to it as well.
4. Once every new volume is filled, the workloads are stopped, and each claim is deleted and created again.
5. Once every claim is bound to its new volume, the old volumes get their own reclaim policy back.

Where a staging claim cannot be used, as under a full quota, step 1 is skipped and the claim is filled *in place*
in step 4. Its old volume is kept all the same. A volume that a mover fills has that mover's claim as its staging claim.
"""
