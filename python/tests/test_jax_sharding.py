"""A batch over four devices, in each of JAX's three ways of sharding."""

import contextlib
import re
from importlib import import_module

import numpy as np
import pytest
from frameworks import require
from jax_settings import jax
from test_jax import assert_close, crf_batch, likelihoods

oj, P = require("opdock.jax"), jax.sharding.PartitionSpec
HAS_EXPLICIT = jax.__version_info__ >= (0, 7)


@pytest.fixture(params=["auto", *["explicit"] * HAS_EXPLICIT])
def mesh(request):
    devices = np.array(jax.devices("cpu")[:4]).reshape(2, 2)
    kinds = {"axis_types": (jax.sharding.AxisType.Explicit,) * 2} if request.param == "explicit" else {}
    made = jax.sharding.Mesh(devices, ("x", "y"), **kinds)
    with jax.set_mesh(made) if kinds else contextlib.nullcontext():
        yield made


def placed(mesh, arrays, specs):
    return [
        jax.device_put(each, jax.sharding.NamedSharding(mesh, spec)) for each, spec in zip(arrays, specs, strict=True)
    ]


def assert_split(function, mesh, arrays, specs, rows):
    """Each of the handler's calls sees that many rows, nothing is gathered, and the result is one device's."""
    whole = jax.jit(function)(*arrays)
    sharded = placed(mesh, arrays, specs)
    text = jax.jit(function).lower(*sharded).compile().as_text()
    assert not re.search("all-gather|all-to-all|collective-permute", text)
    assert set(re.findall(r'target="opdock", operand_layout_constraints=\{\w+\[(\d+)', text)) == {str(rows)}
    assert_close(jax.jit(function)(*sharded), whole)
    assert_close(function(*sharded), whole)


BATCH = P(("x", "y"))
CRF_SPECS = [BATCH, P(), BATCH, BATCH]


@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
def test_the_likelihood_and_its_gradients(mesh, reduction):
    assert_split(jax.value_and_grad(likelihoods(reduction)[0], (0, 1)), mesh, crf_batch(np.float32, (8,)), CRF_SPECS, 2)


def test_a_second_derivative(mesh):
    def penalty(*batch):
        return (jax.grad(likelihoods("mean")[0], 1)(*batch) ** 2).sum()

    assert_split(jax.grad(penalty, (0, 1)), mesh, crf_batch(np.float32, (8,)), CRF_SPECS, 2)


def test_decoding_under_vmap(mesh):
    emissions, transitions, _, mask = crf_batch(np.float32, (8,))
    decode = jax.vmap(oj.crf_decode, (0, None, 0))
    assert_split(decode, mesh, [emissions, transitions, mask], [P("x"), P(), P("x")], 4)


def test_a_row_op_is_never_split_along_its_rows(mesh):
    logits, labels = np.random.default_rng(0).normal(size=(8, 8)).astype(np.float32), np.arange(8)
    entropy = oj.softmax_cross_entropy_with_integer_labels
    assert_split(jax.grad(lambda *given: entropy(*given).mean()), mesh, [logits, labels], [BATCH, BATCH], 2)
    for arrays, axis in [((logits, labels), 0), ((logits, labels), -2), ((logits[0], labels[3]), -1)]:
        whole = entropy(*arrays, axis)
        assert_close(entropy(*placed(mesh, arrays, [BATCH, P()]), axis), whole)


def test_a_call_that_cannot_be_split_is_right_and_says_so(mesh):
    emissions, transitions, tags, _ = crf_batch(np.float32, (8,))

    def loss(emissions, tags):
        return oj.ops.linear_chain_crf(emissions, transitions, tags, reduction="token_mean")

    with pytest.warns(RuntimeWarning, match="each device gathers all of it"):
        sharded = jax.jit(loss)(*placed(mesh, [emissions, tags], [BATCH, BATCH]))
    assert_close(sharded, loss(emissions, tags))


@pytest.mark.parametrize("reduction", ["none", "sum"])
def test_inside_shard_map(mesh, reduction):
    shard_map = getattr(jax, "shard_map", None) or import_module("jax.experimental.shard_map").shard_map

    def total(*batch):
        return oj.crf_log_likelihood(*batch, reduction=reduction).sum()

    by_hand = shard_map(
        lambda *part: jax.lax.psum(total(*part), ("x", "y")), mesh=mesh, in_specs=tuple(CRF_SPECS), out_specs=P()
    )
    batch = crf_batch(np.float32, (8,))
    got = jax.jit(jax.value_and_grad(by_hand, (0, 1)))(*placed(mesh, batch, CRF_SPECS))
    assert_close(got, jax.value_and_grad(total, (0, 1))(*batch))
