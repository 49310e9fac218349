"""Per-edge statistics and the optimiser's step, for machines of any connectivity."""

from libc.stdint cimport int32_t

from skbm._kernels.isa cimport Step, simd


def edge_products(
    const float[:, ::1] left,               # (unit, row)
    const float[:, ::1] right,
    const int32_t[::1] first,
    const int32_t[::1] second,
    float[::1] out,                         # in and out
):
    """out[e] += left[first[e]] . right[second[e]]"""
    with nogil:
        simd.edge_products(&left[0, 0], &right[0, 0], left.shape[1], &first[0], &second[0],
                           first.shape[0], &out[0])


def ascend(const float[::1] gradient, float[::1] values, float[:, ::1] moments, bint adam,
           float rate, float l1, float l2):
    """One optimiser step on padded ``values``, in place."""
    cdef Step step = Step(adam=adam, rate=rate, l1=l1, l2=l2)
    with nogil:
        simd.ascend(&step, &gradient[0], values.shape[0], &values[0], &moments[0, 0],
                    &moments[1, 0], NULL)


def centre(const int32_t[::1] first, const int32_t[::1] second, const float[::1] means,
           const float[::1] bias_gradient, float[::1] edge_gradient):
    """Turns the gradient for s_i s_j into that for (s_i - m_i)(s_j - m_j), in place."""
    cdef Py_ssize_t e
    with nogil:
        for e in range(first.shape[0]):
            edge_gradient[e] -= (
                means[first[e]] * bias_gradient[second[e]] + means[second[e]] * bias_gradient[first[e]]
            )


def uncentre(const int32_t[::1] first, const int32_t[::1] second, const float[::1] means,
             const float[::1] step, float[::1] biases):
    """Moves the biases by what a step of the centred weights implies, in place."""
    cdef Py_ssize_t e
    with nogil:
        for e in range(first.shape[0]):
            biases[first[e]] -= step[e] * means[second[e]]
            biases[second[e]] -= step[e] * means[first[e]]
