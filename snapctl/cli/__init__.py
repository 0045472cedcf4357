"""The command line. Its modules import the API clients only once a command runs."""

from snapctl.cli.app import main

__all__ = ["main"]
