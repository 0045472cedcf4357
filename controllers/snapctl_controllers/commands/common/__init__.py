"""What the commands share: flags, the connection to the cluster, output and waiting."""
