"""The short way for eager calls, in which a scalar loss finds its gradients with its value."""

import gc
import math
import weakref

import opdock
import opdock.torch as ot
import pytest
import torch
from devices import DEVICES
from places import install
from torch.autograd.graph import saved_tensors_hooks
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional
from torch.nn.utils import parametrize, prune
from torch.utils.checkpoint import checkpoint

# Small gradients are held until the backward pass, and large ones are saved tensors.
ROWS = {"small": 4, "large": 1 << 14}


@pytest.fixture(params=ROWS)
def pair(request):
    torch.manual_seed(0)
    return tuple(torch.randn(ROWS[request.param], 5, requires_grad=True) for _ in range(2))


def slopes(loss, inputs, **options):
    return torch.autograd.grad(loss, inputs, **options)


@pytest.mark.parametrize("scale", [1, -3.5, 0, math.inf])
def test_every_backward_pass_gives_pytorchs_gradients(pair, scale):
    ours, theirs = (loss(*pair) * scale for loss in (ot.huber_loss, functional.huber_loss))
    want = slopes(theirs, pair)
    for _ in range(3):
        got = slopes(ours, pair, retain_graph=True)
        torch.testing.assert_close(got, want)
        got[0].add_(1)
    ours.backward()
    with pytest.raises(RuntimeError, match="second time"):
        ours.backward()


def test_an_input_that_was_changed_in_place_is_an_error(pair):
    scores = pair[0] * 1
    loss = ot.huber_loss(scores, pair[1])
    scores.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_loss_may_be_changed_in_place(pair):
    loss = ot.huber_loss(*pair)
    loss /= 4
    torch.testing.assert_close(slopes(loss, pair), slopes(functional.huber_loss(*pair) / 4, pair))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_without_gradients_nothing_is_recorded(pair, mode):
    with mode():
        loss = ot.huber_loss(*pair)
    assert not loss.requires_grad
    torch.testing.assert_close(loss, functional.huber_loss(*pair))


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_gives_the_same_gradients(pair, reentrant):
    checkpoint(lambda x, y: ot.huber_loss(x.exp(), y), *pair, use_reentrant=reentrant).backward()
    torch.testing.assert_close(
        [each.grad for each in pair], slopes(functional.huber_loss(pair[0].exp(), pair[1]), pair)
    )


@pytest.mark.parametrize("pair", ["large"], indirect=True)
def test_hooks_see_the_large_gradients_that_wait_and_the_backward_pass_frees_them(pair):
    seen = []
    with saved_tensors_hooks(lambda each: (seen.append(weakref.ref(each)), each)[1], lambda each: each):
        loss = ot.huber_loss(pair[0], pair[1].detach())
    assert len(seen) == 3
    loss.backward()
    assert seen[2]() is None


@pytest.mark.parametrize("pair", ["small"], indirect=True)
def test_the_backward_pass_gives_a_small_gradient_away(pair):
    loss = ot.huber_loss(pair[0], pair[1].detach())
    (waiting,) = map(weakref.ref, loss.grad_fn.held)
    loss.backward()
    pair[0].grad = None
    assert waiting() is None


def test_a_loss_scale_reaches_a_half_precision_gradient_in_time():
    scores = torch.full([1 << 16], 1e-4, dtype=torch.half, requires_grad=True)
    (slope,) = slopes(ot.huber_loss(scores, torch.zeros(1 << 16)) * 2**16, scores)
    torch.testing.assert_close(slope, scores.detach())


def test_a_lazy_sign_or_another_default_device_changes_nothing(pair):
    negated = torch.complex(*pair).conj().imag
    assert negated.is_neg()
    with torch.device("meta"):
        loss = ot.huber_loss(negated, pair[0])
    torch.testing.assert_close(loss, functional.huber_loss(-pair[1], pair[0]))


def test_batched_upstream_gradients(pair):
    for reduction, shape in (("mean", (3,)), ("none", (3, *pair[0].shape))):
        arriving = torch.randn(shape)
        losses = (loss(*pair, reduction=reduction) for loss in (ot.huber_loss, functional.huber_loss))
        torch.testing.assert_close(
            *(slopes(loss, pair, grad_outputs=arriving, is_grads_batched=True) for loss in losses)
        )


def test_a_dispatch_mode_sees_both_passes(pair):
    seen = []

    class Recording(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, op, types, arguments=(), named=None):
            seen.append(op.namespace)
            return op(*arguments, **(named or {}))

    with Recording():
        got = slopes(ot.huber_loss(*pair), pair)
    assert seen.count("opdock") == 2
    torch.testing.assert_close(got, slopes(functional.huber_loss(*pair), pair))


WAYS = {
    "eager": lambda f: f,
    "checkpointed": lambda f: lambda x: checkpoint(f, x, use_reentrant=False),
    "compiled": lambda f: torch.compile(f, fullgraph=True),
    "exported": lambda f: torch.export.export(
        type("M", (torch.nn.Module,), {"forward": lambda _, x: f(x)})(), (torch.ones(1),)
    ).module(),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_version_stays_loaded_only_while_a_backward_pass_needs_it(tmp_path, way):
    torch.compiler.reset()
    host, events = opdock.Host([install("v1_0_times_2", tmp_path)]), []
    host.subscribe(lambda event: events.append(event.kind))
    stretch = ot.op("stretch", host=host)
    total = WAYS[way](lambda x: stretch(x).sum())
    x = torch.ones(1, requires_grad=True)
    pending = total(x)

    def unloads_after(swap=None):
        if swap:
            install(swap, tmp_path)
        gc.collect()
        host.reload()
        return events.count("unloaded")

    assert unloads_after("v1_1_times_3") == 0
    assert (pending.item(), slopes(pending, x)[0].item()) == (2, 2)
    del pending
    assert unloads_after() == 1
    for swaps, (build, factor) in enumerate([("v1_0_times_7", 7), ("v1_1_times_3", 3)] * 6):
        assert unloads_after(build) == 2 + swaps
        assert slopes(total(x), x)[0].item() == factor


def crf_call(steps=ROWS["small"]):
    torch.manual_seed(0)
    return ot.CRF(5, True), torch.randn(3, steps, 5, requires_grad=True), torch.randint(5, (3, steps))


@pytest.mark.parametrize("steps", ROWS.values())
def test_a_hook_may_save_tensors_in_another_layout(steps):
    crf, emissions, tags = crf_call(steps)
    varying = emissions, *crf.parameters()
    with saved_tensors_hooks(lambda each: each.detach().mT.contiguous().mT, lambda each: each):
        likelihood = crf(emissions, tags)
    torch.testing.assert_close(slopes(3 * likelihood, varying), slopes(3 * crf(emissions, tags), varying))


def test_a_hook_may_save_tensors_in_half_precision():
    scores, targets = (torch.randn(100_000).bfloat16().float().requires_grad_() for _ in range(2))
    with saved_tensors_hooks(lambda each: each.detach().bfloat16(), lambda each: each):
        loss = ot.huber_loss(scores, targets, reduction="sum")
    want = slopes(3 * functional.huber_loss(scores, targets, reduction="sum"), scores)
    torch.testing.assert_close(slopes(3 * loss, scores)[0].bfloat16(), want[0].bfloat16())


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_crfs_parameters_may_be_changed_before_the_backward_pass(create_graph):
    crf, emissions, tags = crf_call()
    varying = emissions, *crf.parameters()
    want, likelihood = slopes(crf(emissions, tags), varying), crf(emissions, tags)
    with torch.no_grad():
        crf.transitions[0, 1] = -math.inf
    for _ in range(2):
        torch.testing.assert_close(slopes(likelihood, varying, retain_graph=True, create_graph=create_graph), want)


class Sharpened(ot.CRF):
    @property
    def transitions(self):
        return 30 * super().__getattr__("transitions")


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda crf: prune.l1_unstructured(crf, "transitions", amount=0.5),
        lambda crf: parametrize.register_parametrization(crf, "start_transitions", torch.nn.Tanh()),
        lambda crf: object.__setattr__(crf, "transitions", crf.transitions.T),
        lambda crf: setattr(crf, "__class__", Sharpened),
    ],
)
def test_a_crfs_parameters_may_be_computed_from_others(rewrite):
    crf, emissions, tags = crf_call()
    rewrite(crf)
    varying = emissions, *crf.parameters()
    torch.testing.assert_close(
        slopes(crf(emissions, tags), varying), slopes(crf(emissions, tags, reduction="none").sum(), varying)
    )


def test_a_reduction_of_none_is_refused_without_gradients_too():
    crf, emissions, tags = crf_call()
    with torch.no_grad(), pytest.raises(ValueError, match="invalid reduction"):
        crf(emissions, tags, reduction=None)


@pytest.mark.parametrize("pre_dispatch", [False, True])
def test_a_traced_graph_holds_the_op(pair, pre_dispatch):
    graph = make_fx(lambda scores, targets: ot.huber_loss(scores, targets), pre_dispatch=pre_dispatch)(*pair)
    others = [torch.randn_like(each) for each in pair]
    torch.testing.assert_close(graph(*others), functional.huber_loss(*others))


@pytest.mark.parametrize("device", DEVICES)
def test_an_attribute_that_is_a_tensor_is_read_in_each_call(device):
    scores, delta = torch.tensor([4.0], device=device), torch.tensor(2.0)
    assert ot.ops.huber_loss(scores, 0 * scores, delta=delta).item() == 6
    assert ot.ops.huber_loss(scores, 0 * scores, delta=delta.mul_(0.5)).item() == 3.5


@pytest.mark.parametrize("device", DEVICES)
def test_an_integer_mask_works_under_a_default_device(device):
    with torch.device(device):
        crf, emissions, tags = crf_call()
        mask = torch.ones_like(tags)
        assert crf(emissions, tags, mask).item() == crf(emissions, tags, mask.bool()).item()
