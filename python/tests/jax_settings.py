import contextlib

from frameworks import require

jax = require("jax")


@contextlib.contextmanager
def with_x64(is_on):
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", is_on)
    try:
        yield
    finally:
        jax.config.update("jax_enable_x64", before)
