import copy
import pickle

import opdock
import opdock.torch as ot
import pytest
import torch
from devices import DEVICES, needs_gpu
from places import install
from torch.nn import functional


def normal(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def uniform(*shape):
    return 0.1 + 0.8 * torch.rand(shape, dtype=torch.float64)


CALLS = {
    "add": lambda: ([normal(3), normal(3)], {}),
    "crf_entropy": lambda: ([normal(2, 4, 3), normal(5, 3)], {}),
    "crf_expected_score": lambda: ([normal(2, 4, 3), normal(5, 3), normal(2, 4, 3), normal(5, 3)], {}),
    "crf_marginals": lambda: ([normal(5, 3), normal(5, 3), torch.tensor([0, 2, 5])], {}),
    "feature_sum": lambda: ([normal(4, 3), torch.tensor([[0, 3], [-1, 3]])], {}),
    "linear": lambda: ([normal(3, 4), normal(4, 2), normal(2)], {}),
    "scale": lambda: ([normal(3)], {"scale": 3.0, "bias": 1.0}),
    "sigmoid": lambda: ([normal(3)], {}),
    "softmax": lambda: ([normal(3, 4)], {}),
    "sparse_linear": lambda: (
        [normal(3), normal(4, 2), torch.tensor([0, 3, 3]), torch.tensor([0, 2, 3]), normal(2)],
        {},
    ),
    "huber_loss": lambda: ([normal(3, 4), normal(3, 4)], {"delta": 0.7}),
    "label_smooth": lambda: ([normal(3, 4), uniform(4)], {"epsilon": 0.2}),
    "label_smooth_cross_entropy": lambda: ([normal(3, 4), torch.tensor([1, -100, 3])], {"epsilon": 0.2}),
    "linear_chain_crf": lambda: ([normal(2, 4, 3), normal(5, 3), torch.randint(3, (2, 4))], {}),
    "log_loss": lambda: ([uniform(5).requires_grad_(), uniform(5)], {"reduction": "mean"}),
    "log_loss_with_logits": lambda: ([normal(5), uniform(5)], {"reduction": "sum"}),
    "query_rank_loss": lambda: ([normal(7), (3 * uniform(7)).round(), torch.tensor([0, 3, 7])], {}),
    "rank_loss": lambda: ([uniform(5), normal(5), normal(5)], {}),
    "soft_cross_entropy": lambda: ([normal(3, 4), uniform(3, 4).requires_grad_(), uniform(3)], {"axis": 0}),
    "weighted_log_loss_with_logits": lambda: ([normal(5), uniform(5).requires_grad_(), uniform(5), uniform(5)], {}),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    torch.compiler.reset()


def check_with_pytorch(operator, inputs, attributes, device):
    inputs = [tensor.detach().to(device).requires_grad_(tensor.requires_grad) for tensor in inputs]
    torch.library.opcheck(*operator.custom_op(*inputs, **attributes))
    modes = {"check_batched_grad": True, "check_forward_ad": True}
    assert torch.autograd.gradcheck(lambda *tensors: operator(*tensors, **attributes), inputs, **modes)
    if operator._current[0].gradient.gradient:
        modes = {"check_batched_grad": True, "check_fwd_over_rev": True}
        assert torch.autograd.gradgradcheck(lambda *tensors: operator(*tensors, **attributes), inputs, **modes)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", CALLS)
def test_opcheck_and_gradcheck(name, device):
    if all(kernel["device"] != device for kernel in opdock.describe(name)["kernels"]):
        pytest.skip("the op has no kernel for that device")
    check_with_pytorch(getattr(ot.ops, name), *CALLS[name](), device)


def test_that_covers_every_differentiable_op():
    assert {name for name in dir(ot.ops) if f"{name}_grad" in dir(ot.ops)} == set(CALLS)


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("crf_decoding", {}),
        ("crf_nbest", {"n": 3}),
        ("crf_sample", {"Noise": torch.full((2, 5), 0.5)}),
        (
            "crf_span_probability",
            {"SpanStarts": torch.tensor([2]), "SpanTags": torch.tensor([1]), "SpanOffsets": torch.tensor([0, 1])},
        ),
    ],
)
def test_opcheck_without_a_gradient(name, more):
    call = getattr(ot.ops, name).custom_op(
        torch.randn(5, 3), torch.randn(5, 3), Offsets=torch.tensor([0, 2, 5]), **more
    )
    torch.library.opcheck(*call)


def test_a_plugin_made_by_opdock_new(made_by_opdock_new):
    fresh = ot.op("fresh", host=opdock.Host([made_by_opdock_new]))
    for device in DEVICES:
        check_with_pytorch(fresh, [normal(6), normal(6)], {"delta": 2.0}, device)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_the_losses_agree_with_pytorchs(reduction):
    x, y, labels = normal(6, 5), normal(6, 5).detach(), torch.tensor([0, 4, -100, 2, 2, 1])
    truth, entropy = y > 0, functional.binary_cross_entropy_with_logits
    pairs = [
        (ot.HuberLoss(reduction, 0.5)(x.T, y.T), functional.huber_loss(x.T, y.T, reduction, 0.5)),
        (ot.LogLoss(reduction, 0.0)(x.sigmoid(), truth), entropy(x, truth.double(), reduction=reduction)),
        (ot.LogLossWithLogits(reduction)(x, truth), entropy(x, truth.double(), reduction=reduction)),
        (ot.RankLoss(reduction)(x, y, truth), entropy(x - y, truth.double(), reduction=reduction)),
        (ot.LabelSmooth(0.1)(x), 0.9 * x + 0.02),
        (
            ot.QueryRankLoss(reduction)(x[0, :4], torch.tensor([1, 0, 1, 0]), torch.tensor([0, 2, 4])),
            entropy(x[0, 0:4:2] - x[0, 1:4:2], torch.ones(2, dtype=x.dtype), reduction=reduction),
        ),
        (
            ot.LabelSmoothCrossEntropy(reduction=reduction, label_smoothing=0.1)(x, labels),
            functional.cross_entropy(x, labels, reduction=reduction, label_smoothing=0.1),
        ),
    ]
    for ours, theirs in pairs:
        torch.testing.assert_close(ours, theirs)
        torch.testing.assert_close(*(torch.autograd.grad(loss.sum(), x) for loss in (ours, theirs)))


@pytest.mark.parametrize("device", DEVICES)
def test_one_compiled_graph_serves_every_shape(device):
    crf = ot.CRF(4, constraints=ot.tag_constraints(["O", "B-X", "I-X", "B-Y"])).to(device)

    def step(emissions, tags, mask):
        loss = ot.label_smooth_cross_entropy(emissions, tags, label_smoothing=0.1) - crf(emissions, tags, mask, "mean")
        return loss, crf.viterbi(emissions, mask)[0]

    compiled = torch.compile(step, fullgraph=True, dynamic=True)
    for index, shape in enumerate([(7, 3), (9, 5), (12, 6)]):
        emissions = torch.randn(*shape, 4, device=device, requires_grad=True)
        inputs = emissions, torch.randint(2, shape, device=device), torch.rand(shape, device=device) < 0.8
        with torch._dynamo.config.patch(error_on_recompile=index > 0):
            results = compiled(*inputs), step(*inputs)
        torch.testing.assert_close(*results)
        torch.testing.assert_close(*(torch.autograd.grad(loss, [emissions, crf.transitions]) for loss, _ in results))


@pytest.mark.parametrize("device", DEVICES)
def test_autocast_keeps_half_emissions_and_gives_a_float32_loss(device):
    layer, crf = torch.nn.Linear(3, 4).to(device), ot.CRF(4).to(device)
    tags = torch.randint(4, (50, 2), device=device)
    with torch.autocast(device, torch.bfloat16):
        emissions = layer(torch.randn(50, 2, 3, device=device))
        likelihood = crf(emissions, tags)
    assert (emissions.dtype, likelihood.dtype) == (torch.bfloat16, torch.float32)
    assert likelihood == crf(emissions.float(), tags)
    likelihood.backward()
    assert layer.weight.grad.abs().sum() > 0


def test_autocast_widens_for_an_op_without_half_precision(tmp_path):
    stretch = ot.op("stretch", host=opdock.Host([install("v1_0_times_2", tmp_path)]))
    half = torch.ones(2, dtype=torch.bfloat16, requires_grad=True)
    with pytest.raises(opdock.Error, match="X is bfloat16; it must be float32"):
        stretch(half)
    with torch.autocast("cpu"):
        doubled = stretch(half)
    assert doubled.dtype == torch.float32
    assert torch.autograd.grad(doubled.sum(), half)[0].tolist() == [2, 2]


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(("successor", "factor"), [("v1_1_times_3", 3), ("v1_0_times_7", 7)])
def test_a_swap_does_not_split_forward_from_backward(tmp_path, compiled, successor, factor):
    host = opdock.Host([install("v1_0_times_2", tmp_path)])
    stretch = ot.op("stretch", host=host)
    total = torch.compile(lambda x: stretch(x).sum(), fullgraph=True, backend="aot_eager", disable=not compiled)
    x = torch.ones(1, requires_grad=True)
    before = total(x)
    install(successor, tmp_path)
    host.reload()
    after = total(x)
    assert (before.item(), torch.autograd.grad(before, x)[0].item()) == (2, 2)
    assert (after.item(), torch.autograd.grad(after, x)[0].item()) == (factor, factor)


def test_what_has_no_derivative_says_so():
    x, y = normal(3), normal(3)
    (slope,) = torch.autograd.grad(ot.ops.sigmoid(x).sum(), x, create_graph=True)
    with pytest.raises(opdock.Error, match="no second derivatives"):
        slope.sum().backward()
    with pytest.raises(opdock.Error, match="no gradient for Labels"):
        ot.log_loss_with_logits(x, y).backward()
    with pytest.raises(opdock.Error, match=r"crf_decoding [\d.]+: it has no gradient"):
        ot.ops.crf_decoding(normal(2, 2), normal(4, 2))[1].sum().backward()


def test_misuse_is_named():
    x = torch.ones(2)
    with pytest.raises(TypeError, match="cannot take detla"):
        ot.ops.huber_loss(x, x, detla=2)
    with pytest.raises(opdock.Error, match="the input Y is missing"):
        ot.ops.huber_loss(x)
    with pytest.raises(opdock.Error, match=r"Y has shape \[2, 1\] but X has \[2\]"):
        ot.huber_loss(x, x[:, None])


def test_numpys_functions_take_tensors_by_dlpack():
    half = torch.tensor([[1.0, 3.0], [5.0, 7.0]], dtype=torch.bfloat16).T
    assert torch.from_dlpack(opdock.ops.label_smooth(half, epsilon=0.5)).tolist() == [[0.75, 2.75], [1.75, 3.75]]


def test_it_uses_no_more_threads_than_pytorch(tmp_path):
    stretch = ot.op("stretch", host=opdock.Host([install("depends_on_threads", tmp_path)]))
    usual, results = torch.get_num_threads(), []
    for threads in (2, 3):
        torch.set_num_threads(threads)
        results.append(stretch(torch.ones(3))[0].item())
    torch.set_num_threads(usual)
    assert results[0] == 2 != results[1]


@needs_gpu
def test_a_side_stream_and_a_captured_graph():
    crf, emissions = ot.CRF(5).cuda(), torch.randn(9, 4, 5, device="cuda", requires_grad=True)
    tags = torch.randint(5, (9, 4), device="cuda")

    def slope():
        return torch.autograd.grad(crf(emissions, tags), emissions)[0]

    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        on_side = slope()
    side.synchronize()
    assert torch.equal(on_side, slope())
    with torch.cuda.graph(graph):
        captured = slope()
    emissions.data.normal_()
    graph.replay()
    assert torch.equal(captured, slope())


@needs_gpu
def test_bad_data_on_a_gpu_gives_nan_and_a_later_error():
    crf, emissions = ot.CRF(2).cuda(), torch.zeros(1, 2, 2, device="cuda")
    bad = torch.tensor([[0, 5]], device="cuda")
    for later in (ot.check_errors, lambda: crf(emissions, bad * 0)):
        assert crf(emissions, bad, reduction="none").isnan().tolist() == [False, True]
        with pytest.raises(opdock.Error, match=r"Label\[1\] is 5"):
            later()
    ot.check_errors()


def test_a_module_that_holds_an_op_can_be_saved_and_copied():
    module = torch.nn.Module()
    module.loss = opdock.torch.ops.huber_loss
    for twin in (pickle.loads(pickle.dumps(module)), copy.deepcopy(module)):
        assert twin.loss(torch.zeros(1), torch.ones(1)).item() == 0.5
    with pytest.raises(TypeError, match="default_host"):
        pickle.dumps(opdock.torch.op("huber_loss", host=opdock.Host()))
