"""Chooses the instruction set that the other kernels reach through ``simd``."""

import os


cdef extern from "cpu.h":
    const Kernels skbm_baseline
    const Kernels *AVX2_TABLE
    const Kernels *AVX512_TABLE


cdef const Kernels *table(name):
    if name == "avx512":
        return AVX512_TABLE
    if name == "avx2":
        return AVX2_TABLE
    return &skbm_baseline


def available():
    """The instruction sets that this processor runs, fastest last."""
    return [name for name in ("baseline", "avx2", "avx512") if table(name) != NULL]


def select(name):
    global simd, selected
    if name not in available():
        raise ValueError(f"SKBM_ISA must be one of {available()} on this processor; got {name!r}.")
    simd = table(name)
    selected = name


SIZES = GROUP, BLOCK, PAD, RNG_WORDS
ADAM_DECAYS = MOMENTUM_DECAY, POWER_DECAY

selected = None
select(os.environ.get("SKBM_ISA", "").lower() or available().pop())
