"""Errors whose message is written for the user."""


class BadInput(ValueError):
    """A mistake in a study file, a table or an option. `pce` prints the message and exits with status 2."""
