"""Running cells.

`cell` is one cell's work as a coroutine, `dispatcher` feeds the workers from the `stream`s that cells
draw on, and `scheduler` decides which groups are open and where they run. `evaluation` and `isolation`
run on the workers, which `executors` and `mpi` provide. `resume` finds what is left to do, and `signals`
and `supervisor` see to stops and crashes.
"""
