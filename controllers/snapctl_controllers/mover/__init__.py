"""The reconciler of VolumeTransfers, and in `agent` the program that their pods run."""
