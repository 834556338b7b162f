"""Running the cells of a study.

The *master* is the process that runs the solvers and saves the results. It sends *tasks*, such as a batch of
model runs, to *workers*. From the top down:

- `runner` runs a study into a results folder, once `resume` has found what is left to do.
- `checking` repeats a stored run, `handover` carries on if that differs, and `forecast` says what is left.
- `scheduler` decides which groups of cells are open, and where they run, and `validation` makes the
  runs that judge them.
- `cell` is the work of one cell, as a coroutine. Its `group` answers the solver's requests.
- `stream` tracks the runs of one sequence of points, and `dispatcher` sends them to the workers, in batches
  whose size `pace` sets.
- `evaluation`, `isolation` and `moments_task` run on the workers, which `backends` provides.
- `signals` and `watchdog` handle stops and crashes, and `threads` limits BLAS.
"""
