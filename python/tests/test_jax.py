"""opdock.jax under JAX's transforms, beside the same functions written in JAX."""

import gc
import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import opdock
import pytest
from frameworks import require
from jax_settings import jax, with_x64
from places import install

oj, jnp = require("opdock.jax"), jax.numpy
RNG = np.random.default_rng(0)
on_a_cpu = pytest.mark.skipif(jax.default_backend() != "cpu", reason="only a CPU raises at once")


@pytest.fixture(params=[False, True], ids=["x32", "x64"])
def dtype(request):
    with with_x64(request.param):
        yield np.float64 if request.param else np.float32


@pytest.fixture
def x64():
    with with_x64(True):
        yield


def crf_batch(dtype=np.float64, leading=(3,), steps=4, tags=3):
    scores = (RNG.normal(size=shape).astype(dtype) for shape in [(*leading, steps, tags), (tags + 2, tags)])
    return (
        *scores,
        RNG.integers(tags, size=(*leading, steps)),
        np.arange(steps) < RNG.integers(1, steps + 1, (*leading, 1)),
    )


def plain_likelihood(emissions, transitions, tags, mask):
    """Of one sequence, whose first step is on."""

    def total(scores):
        def step(alpha, row):
            following = jax.nn.logsumexp(alpha[:, None] + transitions[2:], 0) + row[0]
            return jnp.where(row[1], following, alpha), None

        return jax.nn.logsumexp(
            jax.lax.scan(step, transitions[0] + scores[0], (scores[1:], mask[1:]))[0] + transitions[1]
        )

    return total(jnp.where(jax.nn.one_hot(tags, emissions.shape[1]) > 0, emissions, -1e4)) - total(emissions)


def likelihoods(reduction):
    """Ours and the plain one, as scalars."""

    def ours(emissions, transitions, tags, mask):
        return jnp.sin(oj.crf_log_likelihood(emissions, transitions, tags, mask, reduction=reduction)).sum()

    def plain(emissions, transitions, tags, mask):
        each = jax.vmap(plain_likelihood, (0, None, 0, 0))(emissions, transitions, tags, mask)
        reduced = {"none": each, "sum": each.sum(), "mean": each.mean(), "token_mean": each.sum() / mask.sum()}
        return jnp.sin(reduced[reduction]).sum()

    return ours, plain


def assert_close(got, want):
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        tolerance = 1e-9 if a.dtype == np.float64 else 2e-4
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)


def both_gradients(function):
    return jax.value_and_grad(function, (0, 1))


def scanned(function):
    def total(emissions, transitions, tags, mask):
        def step(so_far, batch):
            return so_far + function(batch[0], transitions * (1 + so_far / 9), *batch[1:]), None

        return jax.lax.scan(step, jnp.zeros((), emissions.dtype), (emissions, tags, mask))[0]

    return total


BATCHED = (0, None, 0, 0)
# Each with the leading axes of its batch.
TRANSFORMS = {
    "grad": (both_gradients, (3,)),
    "checkpoint": (lambda f: both_gradients(jax.checkpoint(f)), (3,)),
    "scan": (lambda f: both_gradients(scanned(jax.checkpoint(f))), (2, 3)),
    "vmap of grad": (lambda f: jax.vmap(both_gradients(f), BATCHED), (2, 3)),
    "vmap of the emissions' grad": (lambda f: jax.vmap(jax.value_and_grad(f), BATCHED), (2, 3)),
    "grad of vmap": (lambda f: both_gradients(lambda *given: jax.vmap(f, BATCHED)(*given).prod()), (2, 3)),
    "jacfwd": (lambda f: jax.jacfwd(f, (0, 1)), (2,)),
    "hessian": (lambda f: jax.hessian(f, (0, 1)), (2,)),
    "grad of grad": (lambda f: both_gradients(lambda *given: (jax.grad(f, 1)(*given) ** 2).sum()), (2,)),
}


@pytest.mark.parametrize("reduction", ["none", "mean"])
@pytest.mark.parametrize("name", TRANSFORMS)
def test_the_crf_under(name, reduction, x64):
    transform, leading = TRANSFORMS[name]
    batch = crf_batch(leading=leading)
    assert_close(*(jax.jit(transform(function))(*batch) for function in likelihoods(reduction)))


@pytest.mark.parametrize("reduction", ["none", "sum", "token_mean"])
def test_it_needs_no_jit_and_no_x64(dtype, reduction):
    batch = crf_batch(dtype)
    assert_close(*(both_gradients(function)(*batch) for function in likelihoods(reduction)))


def test_an_additive_mask_is_never_read_the_wrong_way_round():
    emissions, transitions, mask = jnp.ones((1, 3, 2)), jnp.zeros((4, 2)), jnp.array([[0, 0, -10_000]])
    with pytest.raises(TypeError, match="mask == 0"):
        oj.crf_decode(emissions, transitions, mask)
    assert jnp.isnan(jax.jit(oj.crf_log_likelihood)(emissions, transitions, mask * 0, mask)).all()


def test_decoding_and_marginals(dtype):
    emissions, transitions, _, mask = crf_batch(dtype, (2, 3))
    tags, scores = jax.jit(jax.vmap(oj.crf_decode, (0, None, 0)))(emissions, transitions, mask)
    wanted = opdock.ops.crf_decoding(emissions.reshape(6, 4, 3), transitions, Mask=mask.reshape(6, 4))
    assert tags.dtype == jnp.arange(1).dtype and (tags.reshape(6, 4) == wanted[0]).all() and tags.min() == -1
    assert_close(scores, wanted[1].reshape(2, 3))
    one = emissions[0, 0], transitions, tags[0, 0], mask[0, 0]
    gold = jax.nn.one_hot(one[2], 3, dtype=dtype)
    assert_close(oj.crf_marginals(*one[:2], one[3]), gold - jax.grad(plain_likelihood)(*one))
    assert_close(jax.jacrev(oj.crf_marginals)(*one[:2], one[3]), -jax.hessian(plain_likelihood)(*one))


def test_the_losses_are_those_of_optax(dtype):
    optax = require("optax")
    scores, targets = (RNG.normal(size=(5, 4)).astype(dtype) for _ in range(2))
    shares = np.asarray(jax.nn.softmax(targets))
    for name, arguments, named in [
        ("huber_loss", (targets,), {"delta": 0.5}),
        ("huber_loss", (), {}),
        ("sigmoid_binary_cross_entropy", (targets > 0,), {}),
        ("softmax_cross_entropy", (shares,), {}),
        ("softmax_cross_entropy_with_integer_labels", (targets.argmax(1).astype(np.uint8),), {}),
        ("smooth_labels", (0.1,), {}),
    ]:

        def derivatives(module, name=name, arguments=arguments, named=named):
            def total(x):
                return (getattr(module, name)(x, *arguments, **named) ** 2).sum()

            return jax.jit(jax.value_and_grad(total) if name == "smooth_labels" else jax.hessian(total))(scores)

        assert_close(derivatives(oj), derivatives(optax))
    margins = scores[:, 0] - scores[:, 1]
    assert_close(oj.rank_loss(scores[:, 0], scores[:, 1], 1), jax.nn.softplus(-margins))
    assert_close(
        oj.query_rank_loss(scores, np.tile([1, 0, 0, 2], (5, 1)), where=np.tile([1, 1, 0, 0], (5, 1))),
        jax.nn.softplus(-margins),
    )
    assert_close(oj.log_loss(shares, 1, epsilon=0), -np.log(shares))


def test_a_compiled_loss_is_one_call_with_no_callback():
    batch = crf_batch(np.float32, (2, 3))
    loss = jax.value_and_grad(partial(oj.crf_log_likelihood, reduction="mean"))
    text = jax.jit(jax.vmap(loss, BATCHED)).lower(*batch).compile().as_text()
    assert text.count('custom_call_target="opdock"') == 1
    assert text.count("custom_call_target") == 1 and " while(" not in text


def test_half_precision_keeps_its_dtype_and_a_scaled_gradient():
    x = jnp.full(100_000, 1e-3, jnp.float16)
    slopes = jax.grad(lambda x: 1e6 * oj.ops.huber_loss(x, jnp.zeros_like(x), reduction="mean"))(x)
    assert slopes.dtype == jnp.float16 and abs(slopes[0] - 0.01) < 1e-4
    assert oj.ops.label_smooth(jnp.ones(2, jnp.bfloat16)).dtype == jnp.bfloat16


@on_a_cpu
def test_bad_data_is_an_error():
    emissions, transitions, tags, _ = crf_batch(np.float32)
    for function in (oj.crf_log_likelihood, jax.jit(jax.grad(likelihoods("sum")[0]))):
        with pytest.raises(Exception, match=r"linear_chain_crf.*Label\[0\] is 7"):
            jax.block_until_ready(function(emissions, transitions, tags * 0 + 7, None))


def test_what_cannot_be_had_is_an_error():
    x, (emissions, transitions, _, _) = jnp.array([0.2, 0.7]), crf_batch(np.float32)
    for function, message in [
        (jax.grad(lambda y: oj.ops.log_loss(x, y).sum()), "no gradient for Labels; call jax.lax.stop_gradient"),
        (jax.grad(lambda y: oj.ops.huber_loss(x, y, outputs=["Residual"]).sum()), "no gradient flows through Residual"),
        (jax.grad(lambda y: oj.ops.crf_decoding(emissions * y[0], transitions)[1].sum()), "it has no gradient"),
        (jax.jacrev(jax.grad(lambda y: oj.ops.sigmoid(y).sum())), "no second derivatives"),
        (jax.jacfwd(oj.ops.sigmoid), "forward mode needs a second derivative"),
        (jax.jacrev(jax.hessian(lambda y: oj.rank_loss(x, y, 1).sum())), "no third derivatives"),
        (jax.jit(lambda y: oj.huber_loss(x, x, delta=y[0])), "delta is an attribute"),
        (lambda y: oj.ops.huber_loss(y, y.astype(jnp.uint8)), "Y is uint8"),
    ]:
        with pytest.raises(opdock.Error, match=message):
            function(x)
    with pytest.raises(TypeError, match="booleans or integers"):
        oj.crf_decode(emissions, transitions, np.zeros((3, 4)))
    unused = jax.grad(lambda y: oj.ops.huber_loss(x, y, outputs=["Out", "Residual"])[0].sum())
    assert_close(unused(2 * x), x)


@on_a_cpu
def test_a_swap_splits_no_pass_and_a_compiled_function_keeps_its_version(tmp_path):
    install("v1_0_times_2", tmp_path, "jax_swap.so")
    host, x = opdock.Host([tmp_path]), jnp.ones(2)
    stretch = oj.op("stretch", host=host)
    compiled = jax.jit(lambda x: stretch(x))
    ahead_of_time = jax.jit(lambda x: stretch(x) + 0).lower(x).compile()
    value, pull_back = jax.vjp(stretch, x)
    compiled(x)
    install("v1_0_times_7", tmp_path, "jax_swap.so")
    host.reload()
    assert [each[0] for each in (value, pull_back(x)[0], compiled(x), stretch(x))] == [2, 2, 2, 7]
    del pull_back
    jax.clear_caches()
    gc.collect()
    assert (compiled(x)[0], ahead_of_time(x)[0]) == (7, 2)
    del ahead_of_time
    gc.collect()
    jax.clear_caches()
    assert (
        len({line.split()[4] for line in Path("/proc/self/maps").read_text().splitlines() if "jax_swap" in line}) == 1
    )


@on_a_cpu
def test_an_exported_program_runs_in_another_process_with_a_later_version(tmp_path):
    export = require("jax.export")
    stretch = oj.op("stretch", host=opdock.Host([install("v1_0_times_2", tmp_path / "first")]))
    shape = jax.ShapeDtypeStruct(export.symbolic_shape("rows, 2"), jnp.float32)
    checks = [export.DisabledSafetyCheck.custom_call("opdock")]
    program = export.export(jax.jit(lambda x: oj.huber_loss(stretch(x), delta=9).sum()), disabled_checks=checks)(shape)
    code = f"""import sys, jax.export, opdock.jax
opdock.add_plugins({str(install("v1_1_times_3", tmp_path / "later"))!r})
print(jax.export.deserialize(bytearray(sys.stdin.buffer.read())).call(jax.numpy.ones((5, 2))))"""
    assert subprocess.check_output([sys.executable, "-c", code], input=program.serialize()) == b"45.0\n"
    assert pickle.loads(pickle.dumps(oj.ops.huber_loss))([3.0], [0.0]).tolist() == [2.5]
