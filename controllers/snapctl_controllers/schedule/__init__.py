"""The `schedule` reconciler: it creates snapshots and backups at the times of a policy, and prunes the old ones."""
