"""Joins the ranks that mpiexec started."""

import os
import sys
import warnings
from typing import Any

_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")


def communicator(wanted: bool) -> Any:
    """Return the world's communicator, or None. Only rank 0 prints, for it hears every error."""
    started = next((os.environ[name] for name in _SIZE_VARIABLES if name in os.environ), "1")
    if not wanted:
        if started != "1":
            warnings.warn(f"without --mpi, each of the {started} ranks trains alone", stacklevel=1)
        return None
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise ImportError(f"--mpi needs the mpi extra and an MPI library: {cause}") from None
    comm = MPI.COMM_WORLD
    if comm.size == 1 and started != "1":
        raise RuntimeError("mpiexec belongs to another MPI than the library that mpi4py loaded")
    if comm.rank:
        sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    return comm
