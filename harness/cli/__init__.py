"""The `pce` command, and all that prints to the terminal."""

from harness.cli.application import main

__all__ = ["main"]
