from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer


cdef inline void *address(array, dtype, tuple shape, bint to_write=False) except? NULL:
    """Return where a contiguous array of this type and shape is. The caller keeps it alive."""
    cdef Py_buffer view
    if array.dtype != dtype or array.shape != shape or not array.flags.aligned:
        raise ValueError(f"expected aligned {dtype} of shape {shape}")
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | (PyBUF_WRITABLE if to_write else 0))
    cdef void *data = view.buf
    PyBuffer_Release(&view)
    return data
