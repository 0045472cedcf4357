"""`snapctl demo`: snapshot and restore real files on a local control plane."""

import signal

import click


@click.command()
def demo() -> None:
    """Snapshot and restore real files on a local control plane."""
    from snapctl_controllers.commands.demo.steps import run_demo

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    run_demo()
