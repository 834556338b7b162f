"""Runs that are made outside `pce`: writing a design for them, and fitting their table."""
