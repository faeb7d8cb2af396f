"""Chooses the instruction set whose kernels run. The only module linked with them."""

import os


cdef extern from "kernels/kernels.h" nogil:
    enum:
        FM_MAX_TARGETS
    size_t fm_usable_targets(const fm_kernels **targets)


cdef const fm_kernels *usable[FM_MAX_TARGETS]
cdef size_t n_usable = fm_usable_targets(usable)
cdef const fm_kernels *active = usable[n_usable - 1]


cdef const fm_kernels *active_kernels() noexcept nogil:
    return active


def usable_targets():
    """Return the names of the targets that this machine can run, slowest first."""
    return [usable[i].name.decode() for i in range(n_usable)]


def active_target():
    """Return the name of the target in use."""
    return active.name.decode()


def use_target(name):
    """Run later work on the named target."""
    global active
    names = usable_targets()
    if name not in names:
        raise ValueError(
            f"FASTMLP_ISA={name!r} is not an instruction set that this machine can run; "
            f"choose from {', '.join(names)}, or leave it unset"
        )
    active = usable[<size_t>names.index(name)]


if os.environ.get("FASTMLP_ISA"):
    use_target(os.environ["FASTMLP_ISA"])
