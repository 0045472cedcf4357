"""The built-in commands. Each imports what it needs only once it runs, so that help stays quick."""
