"""The reconcilers of VolumeGroupSnapshots and their contents."""
