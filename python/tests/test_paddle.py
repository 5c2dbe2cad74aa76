"""opdock.paddle. Beside PaddlePaddle 2.6, which still has Fluid's kernels, it is also compared with those."""

import numpy as np
import opdock
import pytest
from frameworks import require
from places import install

paddle, op = require("paddle"), require("opdock.paddle")
RNG = np.random.default_rng(0)
LENGTHS = np.array([4, 1, 3])


def normal(*shape):
    return paddle.to_tensor(RNG.normal(size=shape), "float32", stop_gradient=False)


def test_padded_and_packed_batches_agree():
    crf, emissions, tags = op.CRF(3), normal(3, 4, 3), paddle.to_tensor(RNG.integers(3, size=(3, 4, 1)))
    is_live = np.arange(4) < LENGTHS[:, None]
    packed, lod = paddle.to_tensor(emissions.numpy()[is_live]), [[0, 4, 5, 8]]
    np.testing.assert_allclose(crf(emissions, tags, LENGTHS), crf(packed, tags.numpy()[is_live], lod=lod), rtol=1e-6)
    best = crf.decode(emissions, paddle.to_tensor(LENGTHS)).numpy()
    assert (best[~is_live] == 0).all() and (best[is_live] == crf.decode(packed, lod=lod).numpy()[:, 0]).all()
    is_right = op.crf_decoding(emissions, crf.transition, tags, LENGTHS).numpy()
    assert (is_right == (best == tags.numpy()[..., 0]) & is_live).all()
    with pytest.raises(TypeError, match=r"opdock\.paddle\.CRF"):
        op.linear_chain_crf(emissions, tags, paddle.ParamAttr("crfw"), LENGTHS)


def test_the_layer_loads_fluids_transitions(tmp_path):
    crf, values = op.CRF(3), RNG.normal(size=(5, 3)).astype(np.float32)
    paddle.save({"crfw": paddle.to_tensor(values)}, str(tmp_path / "model.pdparams"))
    paddle.save(paddle.to_tensor(2 * values), str(tmp_path / "crfw"), use_binary_format=True)
    for source, factor in [(tmp_path / "model.pdparams", 1), (tmp_path / "crfw", 2), (3 * values, 3)]:
        crf.load_transition(source)
        assert (crf.transition.numpy() == factor * values).all()
    with pytest.raises(KeyError, match=r"right shape are \['crf_0'\]"):
        crf.load_transition({"crf_0": values})
    with pytest.raises(ValueError, match=r"have shape \[3, 3\]"):
        crf.load_transition(values[2:])


def test_views_and_empty_tensors_are_read_rightly():
    x = normal(4, 6)
    for view in (x.T, x[1:], x[:, ::2], x[2], x[1, 2], x[:0]):
        want = opdock.ops.huber_loss(view.numpy(), np.zeros(view.shape, np.float32))
        np.testing.assert_array_equal(op.ops.huber_loss(view, paddle.zeros(view.shape)).numpy(), want)
    (op.huber_loss(x.T, paddle.zeros([6, 4]), 99.0).T * x.detach()).sum().backward()
    np.testing.assert_allclose(x.grad, x.numpy() ** 2, rtol=1e-6)


def test_the_gradient_of_one_input_among_several():
    x, y = normal(2, 3), normal(2, 3)
    np.testing.assert_allclose(paddle.grad(op.huber_loss(x, y, 99.0).sum(), y)[0], y.numpy() - x.numpy(), rtol=1e-6)


def test_a_second_derivative():
    x = normal(5)
    (slope,) = paddle.grad(op.rank_loss(paddle.ones([5]), x, paddle.zeros([5])).sum(), x, create_graph=True)
    share = paddle.nn.functional.sigmoid(x).numpy()
    np.testing.assert_allclose(
        paddle.grad((slope * x).sum(), x)[0], share * (1 - share) * x.numpy() + share - 1, atol=1e-6
    )


def test_what_would_give_a_wrong_gradient_is_an_error():
    x, y = normal(3), paddle.zeros([3])
    loss = op.huber_loss(x, y, 1.0).sum()
    y.add_(paddle.ones([3]))
    with pytest.raises(Exception, match="changed in place"):
        loss.backward()
    with pytest.raises(Exception, match="no gradient flows through Residual"):
        op.ops.huber_loss(x, y, outputs=["Residual"]).sum().backward()
    with pytest.raises(Exception, match="no gradient for Labels"):
        op.log_loss(y / 2, x).sum().backward()


def test_a_swap_splits_no_pass(tmp_path):
    install("v1_0_times_2", tmp_path)
    host, x = opdock.Host([tmp_path]), paddle.to_tensor([1.0], stop_gradient=False)
    stretch = op.op("stretch", host=host)
    before = stretch(x)
    install("v1_1_times_3", tmp_path)
    host.reload()
    before.backward()
    assert [each.item() for each in (before, x.grad, stretch(x))] == [2, 2, 3]


def in_fluid(name, inputs, outputs, attributes, subjects):
    """The first output and its gradients, from PaddlePaddle's own kernel in a static program."""
    paddle.enable_static()
    try:
        program = paddle.static.Program()
        with paddle.static.program_guard(program):
            given = {port: paddle.static.data(port, each.shape, each.dtype) for port, each in inputs.items()}
            for port in subjects:
                given[port].stop_gradient = False
            made = {
                port: program.global_block().create_var(name=port, dtype="float32" if subjects else "int64")
                for port in outputs
            }
            program.global_block().append_op(type=name, inputs=given, outputs=made, attrs=attributes)
            slopes = (
                paddle.static.gradients(made[outputs[0]].sum(), [given[port] for port in subjects]) if subjects else []
            )
        return paddle.static.Executor(paddle.CPUPlace()).run(program, inputs, [made[outputs[0]], *slopes])
    finally:
        paddle.disable_static()


@pytest.mark.skipif(not paddle.__version__.startswith("2.6"), reason="only PaddlePaddle 2.6 has all of Fluid's kernels")
def test_fluids_own_kernels_agree():
    a, b, moves, scores = (RNG.normal(size=shape).astype(np.float32) for shape in [(6, 1), (6, 1), (5, 3), (3, 4, 3)])
    shares, labels, tags = 1 / (1 + np.exp(a)), (b > 0).astype(np.float32), RNG.integers(3, size=(3, 4, 1))
    chain = {"Emission": scores, "Transition": moves, "Length": LENGTHS[:, None]}
    exps = ["LogLikelihood", "Alpha", "EmissionExps", "TransitionExps"]
    for name, inputs, outputs, attributes, subjects, order in [
        ("huber_loss", {"X": a, "Y": b}, ["Out", "Residual"], {"delta": 0.7}, ["X", "Y"], ["X", "Y"]),
        (
            "log_loss",
            {"Predicted": shares, "Labels": labels},
            ["Loss"],
            {"epsilon": 1e-4},
            ["Predicted"],
            ["Predicted", "Labels"],
        ),
        (
            "rank_loss",
            {"Label": labels, "Left": a, "Right": b},
            ["Out"],
            {},
            ["Left", "Right"],
            ["Label", "Left", "Right"],
        ),
        ("label_smooth", {"X": moves, "PriorDist": moves[:1]}, ["Out"], {"epsilon": 0.2}, ["X"], ["X", "PriorDist"]),
        (
            "linear_chain_crf",
            chain | {"Label": tags},
            exps,
            {},
            ["Emission", "Transition"],
            ["Emission", "Label", "Transition", "Length"],
        ),
        ("crf_decoding", chain, ["ViterbiPath"], {}, [], ["Emission", "Transition", "Label", "Length"]),
        (
            "crf_decoding",
            chain | {"Label": tags},
            ["ViterbiPath"],
            {},
            [],
            ["Emission", "Transition", "Label", "Length"],
        ),
    ]:
        tensors = {port: paddle.to_tensor(each, stop_gradient=port not in subjects) for port, each in inputs.items()}
        ours = getattr(op, name)(*map(tensors.get, order), **attributes)
        slopes = paddle.grad(ours.sum(), [tensors[port] for port in subjects]) if subjects else []
        for got, want in zip([ours, *slopes], in_fluid(name, inputs, outputs, attributes, subjects), strict=True):
            assert tuple(got.shape) == want.shape, name
            np.testing.assert_allclose(got.numpy(), want, rtol=1e-4, atol=1e-5, err_msg=name)
