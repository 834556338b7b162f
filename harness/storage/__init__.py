"""The results folder: `records` is what it holds, `hdf5` the layout of one file, and `store` the folder.

Files are written whole and then renamed, and never changed. `run_log` protects a run from the moment that it
ends until it is in such a file.
"""
