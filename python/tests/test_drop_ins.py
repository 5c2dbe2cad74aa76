"""The losses that take the place of PyTorch's give its values and gradients, whatever their arguments."""

import inspect
import math
import random

import opdock
import opdock.torch as ot
import pytest
import torch
from devices import DEVICES
from torch import nn
from torch.nn import functional

SEEDS = range(300)
pytestmark = pytest.mark.filterwarnings("ignore:size_average and reduce")


def normal(*shape):
    return 3 * torch.randn(shape, dtype=torch.float64)


def uniform(*shape):
    return torch.rand(shape, dtype=torch.float64)


def any_reduction(rng):
    if rng.random() < 0.1:
        return {name: rng.choice([None, True, False]) for name in ("size_average", "reduce")}
    return {"reduction": rng.choice(["none", "sum", "mean"])}


def cross_entropy_case(rng):
    classes = rng.choice([1, 2, 5, 21, 70])
    rows = rng.choice([(), (0,), (1,), (7,), (40,), (3, 4), (2, 3, 9), (2, 0), (1, 2, 3, 2)])
    logits = normal(*rows[:1], classes, *rows[1:])
    settings = {"label_smoothing": rng.choice([0.0, 0.0, 0.1, 1.0]), **any_reduction(rng)}
    if rng.random() < 0.5:
        settings["weight"] = uniform(classes) + 0.1
    if rng.random() < 0.3:
        return logits, uniform(*logits.shape).requires_grad_(), settings
    settings["ignore_index"] = rng.choice([-100, -1, 0, 255])
    ignored = uniform(*rows) < rng.choice([0, 0.3, 1])
    return logits, torch.where(ignored, settings["ignore_index"], torch.randint(classes, rows)), settings


def binary_case(rng):
    shape = rng.choice([(), (0,), (5,), (40, 3), (2, 3, 4, 5)])
    settings = any_reduction(rng)
    for name in ("weight", "pos_weight"):
        if rng.random() < 0.6:
            settings[name] = 3 * uniform(*[rng.choice([1, size]) for size in shape[rng.randint(0, len(shape)) :]])
    target = rng.choice([uniform(*shape), uniform(*shape).round()])
    return normal(*shape), target.requires_grad_(rng.random() < 0.3), settings


LOSSES = {
    "cross_entropy": (cross_entropy_case, "CrossEntropyLoss"),
    "binary_cross_entropy_with_logits": (binary_case, "BCEWithLogitsLoss"),
}


def value_and_gradients(loss, logits, target):
    variables = [logits.requires_grad_(), target][: 1 + target.requires_grad]
    value = loss(logits, target)
    weights = torch.linspace(0.5, 1.5, value.numel(), dtype=value.dtype, device=value.device).reshape(value.shape)
    return value, torch.autograd.grad(value, variables, weights)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", LOSSES)
def test_values_and_gradients_are_pytorchs(name, device):
    make_case, module = LOSSES[name]
    for seed in SEEDS:
        torch.manual_seed(seed)
        logits, target, settings = make_case(random.Random(seed))
        logits, target = logits.to(device), target.to(device)
        settings = {key: each.to(device) if torch.is_tensor(each) else each for key, each in settings.items()}
        want = value_and_gradients(getattr(nn, module)(**settings), logits, target)
        for ours in (getattr(ot, module)(**settings), lambda *both, more=settings: getattr(ot, name)(*both, **more)):
            got = value_and_gradients(ours, logits, target)
            torch.testing.assert_close(
                got, want, rtol=1e-11, atol=1e-12, equal_nan=True, msg=f"seed {seed}: {{}}".format
            )


@pytest.mark.parametrize("name", LOSSES)
def test_the_arguments_are_pytorchs(name):
    def arguments(function):
        return [(each.name, each.default) for each in inspect.signature(function).parameters.values()]

    assert arguments(getattr(ot, name)) == arguments(getattr(functional, name))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("autocast", [False, True])
def test_the_result_has_pytorchs_dtype(dtype, autocast):
    logits = normal(4, 3).to(dtype)
    for name, target in [
        ("cross_entropy", torch.tensor([0, 1, 2, 0])),
        ("cross_entropy", uniform(4, 3).to(dtype)),
        ("cross_entropy", uniform(4, 3).float()),
        ("cross_entropy", uniform(4, 3)),
        ("binary_cross_entropy_with_logits", uniform(4, 3).to(dtype)),
        ("binary_cross_entropy_with_logits", uniform(4, 3).float()),
    ]:
        with torch.autocast("cpu", dtype if dtype != torch.float32 else None, enabled=autocast):
            got, want = getattr(ot, name)(logits, target), getattr(functional, name)(logits, target)
        torch.testing.assert_close(got, want, rtol=4 * torch.finfo(dtype).eps, atol=0)


def test_second_derivatives_are_right():
    torch.manual_seed(0)
    logits, target = normal(2, 3, 2).requires_grad_(), uniform(2, 3, 2).requires_grad_()
    weight, labels = uniform(3), torch.tensor([[0, -100], [2, 1]])
    assert torch.autograd.gradgradcheck(lambda x: ot.cross_entropy(x, labels, weight, label_smoothing=0.2), logits)
    assert torch.autograd.gradgradcheck(lambda x, t: ot.cross_entropy(x, t, weight), (logits, target))
    assert torch.autograd.gradgradcheck(
        lambda x, t: ot.binary_cross_entropy_with_logits(x, t, pos_weight=weight[:, None]), (logits, target)
    )


def test_a_gradient_that_was_found_with_the_loss_is_right_each_time_it_is_asked_for():
    logits, labels = normal(5, 3).requires_grad_(), torch.tensor([0, 1, 2, -100, 0])
    (want,) = torch.autograd.grad(functional.cross_entropy(logits, labels), logits)
    loss = ot.cross_entropy(logits, labels)
    for scale in (3, 1, 2):
        (got,) = torch.autograd.grad(scale * loss, logits, retain_graph=True)
        torch.testing.assert_close(got, scale * want)
        got.zero_()
    labels[0] = 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_they_compile_whole():
    def both(logits, labels, target):
        weight = torch.ones(3, dtype=torch.float64)
        return ot.cross_entropy(logits, labels, weight) + ot.binary_cross_entropy_with_logits(logits, target, weight)

    given = normal(4, 3), torch.tensor([0, 1, 2, 0]), uniform(4, 3)
    torch.testing.assert_close(torch.compile(both, fullgraph=True, backend="aot_eager")(*given), both(*given))


def test_infinite_logits_are_no_nan_where_they_have_no_weight():
    logits = torch.tensor([[0, 0, -math.inf]])
    assert ot.cross_entropy(logits, torch.tensor([[0.5, 0.5, 0]])).item() == pytest.approx(math.log(2))
    loss = ot.binary_cross_entropy_with_logits(
        logits, torch.zeros(1, 3), pos_weight=torch.tensor(2.0), reduction="none"
    )
    assert loss[0, 2] == 0


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda x: ot.cross_entropy(x, torch.tensor([0, 3])), opdock.Error, r"Label\[1\] is 3"),
        (lambda x: ot.cross_entropy(x, torch.tensor([0.0, 1.0])), ValueError, "class numbers as torch.int64"),
        (lambda x: ot.cross_entropy(x, x[:1]), opdock.Error, r"Target has shape \[1, 3\]"),
        (lambda x: ot.cross_entropy(x, x, ignore_index=0), ValueError, "holds probabilities"),
        (lambda x: ot.cross_entropy(x, x, torch.ones(2)), opdock.Error, "Weight has shape"),
        (lambda x: ot.cross_entropy(x, x, reduction="avg"), ValueError, "it must be 'none'"),
        (lambda x: ot.binary_cross_entropy_with_logits(x, x[0]), ValueError, r"the target has shape \[3\]"),
        (lambda x: ot.binary_cross_entropy_with_logits(x, x, torch.ones(2)), RuntimeError, "must match"),
    ],
)
def test_what_pytorch_refuses_is_refused(call, error, cause):
    with pytest.raises(error, match=cause):
        call(torch.zeros(2, 3))


@pytest.mark.parametrize("weighting", ["none", "ndcg"])
def test_padded_lists_give_what_packed_ones_do(weighting):
    torch.manual_seed(0)
    lengths = torch.tensor([4, 0, 2])
    mask = torch.arange(4) < lengths[:, None]
    scores, relevance = normal(3, 4).masked_fill(~mask, math.nan).requires_grad_(), torch.randint(3, (3, 4))
    loss = ot.QueryRankLoss("none", weighting)
    want = loss(scores[mask], relevance[mask], torch.tensor([0, 4, 4, 6]))
    for layout in ({"lengths": lengths}, {"mask": mask}, {"mask": mask.long()}):
        got = loss(scores, relevance, **layout)
        torch.testing.assert_close(got, want)
        torch.testing.assert_close(
            *(torch.autograd.grad(each.sum(), scores, retain_graph=True) for each in (got, want))
        )
