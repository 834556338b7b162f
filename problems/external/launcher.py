"""The environment variables that `mpirun` and `srun` set for their ranks."""

import os

_PREFIXES = (
    "PMI_", "PMIX_", "OMPI_", "PRTE_", "ORTE_", "OPAL_", "HYDRA_", "HYDI_", "MPI_LOCAL", "MPIR_CVAR_CH3",
    "SLURM_STEP_ID",  # Open MPI 4 takes any process that has it for one of srun's ranks.
)  # fmt: skip
# Set by the user and not by the launcher, so a model's own mpirun needs it too.
_KEPT = ("OMPI_ALLOW_RUN_AS_ROOT",)


def launcher_variables() -> list[str]:
    """The variables that make a child's own `MPI_Init` or `mpirun` fail or hang."""
    return [name for name in os.environ if name.startswith(_PREFIXES) and not name.startswith(_KEPT)]
