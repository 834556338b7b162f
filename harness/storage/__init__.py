"""A results folder: `records` is what it holds, `hdf5` the layout of one file, `store` the folder.

Files are written whole and then renamed, and never changed. `run_log` covers the moment between the
end of a run and the next file.
"""
