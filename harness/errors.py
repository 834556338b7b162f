"""Errors whose message is written for the user, and is shown without a traceback."""


class BadInput(ValueError):
    """A mistake in a study file, a table or an option. Exit status 2."""


class StudyFailed(RuntimeError):
    """The study failed or is incomplete. Exit status 1."""


class StorageError(StudyFailed):
    """Results cannot be written."""
