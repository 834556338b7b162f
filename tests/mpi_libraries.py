"""Variables that make mpi4py load another library than the MPICH installed beside it."""

OPEN_MPI = {"MPI4PY_LIBMPI": "libmpi.so.40"}
NO_MPI = {"MPI4PY_LIBMPI": "libabsent.so"}
