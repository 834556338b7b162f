"""The executors that run tasks: this process, local processes, or MPI ranks."""
