"""The built-in reconcilers, drivers and commands. They use only the public API of snapctl.

Each folder imports only those on the lines below it:

    commands     what people type: snapshot, restore, status, why, preview, demo
    plugins      what each name of --controllers runs
    snapshot, class_sync, pvc_watcher, schedule, backup, restore    the reconcilers
    rules, archive, volumes    commands in pods; the files of backups; filling and replacing claims
    drivers      storage drivers that run in this process
    common       what several reconcilers share
    api          the kinds, and every key and record that we store

Words used throughout:

- A *claim* is a PersistentVolumeClaim, a *volume* a PersistentVolume, and a *content* a VolumeSnapshotContent.
- A *pass* is one call of a reconciler for one object.
- A *live* read goes to the API server, not to the cache.
- A snapshot is *cut* once its point in time is fixed. It may become *ready* to restore from much later.
- A *run* is one snapshot or backup that a schedule creates, and a *slot* is a time at which one is due.
- A *tenant* is a user of any namespace but the admin namespace (--admin-namespace).
"""
