# The roles that aggregate to `view` and `edit` cover each namespaced kind of the enabled controllers, but for these:
#   secret: it can hold a secret, so `view` leaves it out; always, or only while the named flag is on.
#   needs:  both roles leave it out without that controller.
backuplocations.stork.libopenstorage.org:
  # Its keys can be inline.
  secret: always
rules.stork.libopenstorage.org:
  # A command can quote a password.
  secret: always
volumesnapshotschedules.stork.libopenstorage.org:
  # During a run, an annotation holds the commands of its post rule.
  secret: enable-rules
applicationbackups.stork.libopenstorage.org:
  # It has that annotation too.
  secret: always
  # The schedule controller always watches this kind and the next, but cannot make a backup by itself.
  needs: backup
applicationbackupschedules.stork.libopenstorage.org:
  needs: backup
