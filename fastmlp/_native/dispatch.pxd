cdef extern from "kernels/kernels.h" nogil:
    ctypedef struct fm_kernels:
        const char *name


cdef const fm_kernels *active_kernels() noexcept nogil
