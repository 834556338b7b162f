"""Errors whose message is written for the user, and is shown without a traceback."""

from problems.errors import BadInput

__all__ = ["EXPECTED", "RESUME_ADVICE", "BadInput", "StorageError", "StudyFailed", "message_of"]

RESUME_ADVICE = "All finished runs are saved: run the same command to resume"


class StudyFailed(RuntimeError):
    """The study failed or is incomplete. Exit status 1."""


class StorageError(StudyFailed):
    """Results cannot be written."""


EXPECTED = (BadInput, StudyFailed, MemoryError, OSError)
"""The errors that are not bugs in this program, and so are shown without a traceback."""


def message_of(error: BaseException) -> str:
    """The text to show the user for one of the `EXPECTED` errors."""
    if isinstance(error, MemoryError):
        detail = f" ({error})" if str(error) else ""
        return f"out of memory{detail}. Give it more memory, or fewer runs, inputs or field components"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
