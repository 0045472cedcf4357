# The roles that aggregate to `view` and `edit` cover each namespaced kind of the enabled controllers, but for these:
#   secret: it can hold a secret, so `view` leaves it out.
#   needs:  both roles leave it out without that controller.
backuplocations.stork.libopenstorage.org:
  # Its keys can be inline.
  secret: true
applicationbackups.stork.libopenstorage.org:
  # The schedule controller always watches this kind and the next, but cannot make a backup by itself.
  needs: backup
applicationbackupschedules.stork.libopenstorage.org:
  needs: backup
applicationrestores.stork.libopenstorage.org:
  # The rollback controller only reads it, to wait for a restore that is replacing the same claim.
  needs: backup
