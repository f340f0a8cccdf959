"""Numba compilation, SIMD intrinsics and the thread pool that kernels share."""
