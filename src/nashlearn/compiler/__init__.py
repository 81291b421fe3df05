"""Tracing, vectorising and native kernels: the only code that knows JAX's insides."""
