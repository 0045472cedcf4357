"""The built-in commands, one in each folder. Each imports its heavy modules only when it runs, so --help stays fast."""
