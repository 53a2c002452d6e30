"""Keeps 1.5 GiB of arrays in JAX's default allocator."""

import jax

step = jax.jit(lambda x: jax.numpy.tanh(x) + 1)
kept = [jax.numpy.ones((8192, 8192))]
for _ in range(5):
    kept.append(step(kept[-1]).block_until_ready())
