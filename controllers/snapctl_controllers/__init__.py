"""The built-in reconcilers, drivers and commands. They use only the public API of snapctl.

Each folder imports only those on the lines below it:

    commands     what people type: snapshot, restore, status, why, preview, demo
    plugins      what each name of --controllers runs
    snapshot, class_sync, pvc_watcher, schedule, backup, restore, mover    the reconcilers
    rules, archive, volumes    commands in pods; the files of backups; filling and replacing claims
    drivers      storage drivers that run in this process
    common       what several reconcilers share
    api          the kinds, and every key and record that we store

docs/glossary.md defines the words used throughout, such as claim, content, cut, run and tenant.
"""
