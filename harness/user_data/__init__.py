"""Runs that users bring: writing a design for them, checking their table, and fitting it."""
