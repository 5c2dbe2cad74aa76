"""However its arguments come, no value differs from the float64 definition without an error."""

import itertools
import math
import random
import warnings

import ml_dtypes
import numpy as np
import opdock
import opdock.torch as ot
import pytest
import torch
from torch.nn import functional

SEEDS = range(60)
REFUSALS = (opdock.Error, TypeError, ValueError)


def soft_labels(logits, labels, epsilon):
    return functional.cross_entropy(
        logits.flatten(0, -2), labels.long().flatten(), label_smoothing=epsilon, reduction="none"
    )


def pairs(scores, relevance):
    return (functional.softplus(scores[None] - scores[:, None]) * (relevance[:, None] > relevance[None])).sum()


def all_paths(emissions, transition):
    steps, tags = emissions.shape
    paths = list(itertools.product(range(tags), repeat=steps))
    scores = [
        transition[0, path[0]]
        + transition[1, path[-1]]
        + sum(emissions[step, tag] for step, tag in enumerate(path))
        + sum(transition[2 + a, b] for a, b in itertools.pairwise(path))
        for path in paths
    ]
    return paths, torch.stack(scores)


def chain_loss(emissions, transition, labels):
    paths, scores = all_paths(emissions, transition)
    return scores.logsumexp(0) - scores[paths.index(tuple(labels.long().tolist()))]


def cases(rng):
    """Each has an op, its inputs, its attributes and its definition. Every dtype holds these numbers exactly."""

    usual_unit = rng.choice([1, 0.25])

    def numbers(*shape, low=-8, high=8, unit=usual_unit):
        return torch.tensor([rng.randint(low, high) * unit for _ in range(math.prod(shape))]).double().reshape(shape)

    def whole(*shape, below):
        return numbers(*shape, low=0, high=below - 1, unit=1).long()

    x, y, p, b = numbers(3, 4), numbers(3, 4), numbers(3, 4, low=1, high=3, unit=0.25), whole(3, 4, below=2).double()
    logistic = functional.binary_cross_entropy_with_logits
    scores, moves = numbers(3, 2), numbers(4, 2)
    return [
        ("huber_loss", [x, y], {"delta": 1.5}, lambda x, y: functional.huber_loss(x, y, reduction="none", delta=1.5)),
        ("log_loss", [p, b], {"epsilon": 0}, lambda p, b: functional.binary_cross_entropy(p, b, reduction="none")),
        ("log_loss_with_logits", [x, b], {}, lambda x, b: logistic(x, b, reduction="none")),
        ("rank_loss", [b, x, y], {}, lambda b, x, y: logistic(x - y, b, reduction="none")),
        ("label_smooth", [b], {"epsilon": 0.5}, lambda b: b / 2 + 1 / 8),
        ("label_smooth_cross_entropy", [x, whole(3, below=4)], {"epsilon": 0.1}, lambda x, c: soft_labels(x, c, 0.1)),
        ("query_rank_loss", [x[0], b[0], torch.tensor([0, 4])], {}, lambda s, r, _: pairs(s, r)),
        ("linear_chain_crf", [scores, moves, whole(3, below=2)], {}, chain_loss),
        ("crf_decoding", [scores, moves], {"outputs": ["Score"]}, lambda *both: all_paths(*both)[1].max()),
        (
            "crf_marginals",
            [scores, moves],
            {"outputs": ["LogPartition"]},
            lambda *both: all_paths(*both)[1].logsumexp(0),
        ),
    ]


def in_any_dtype(rng, tensor, wide):
    if not tensor.is_floating_point():
        return tensor.to(rng.choice([torch.int64, torch.int64, torch.int32, torch.int32, torch.uint8, torch.float32]))
    return tensor if wide else tensor.to(rng.choice([torch.float32, torch.float16, torch.bfloat16]))


def in_any_layout(rng, tensor):
    spread = torch.stack([tensor, tensor + 1], -1)[..., 0]
    return rng.choice([tensor, spread, tensor.transpose(0, -1).contiguous().transpose(0, -1)])


def in_any_container(rng, tensor):
    if tensor.dtype == torch.bfloat16:
        return rng.choice([tensor, tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)])
    array = tensor.numpy()
    as_ints = array.astype(int).tolist() if (array == array.round()).all() else array.tolist()
    forms = [tensor, array, array.tolist(), as_ints, memoryview(array), array.astype(array.dtype.newbyteorder())]
    return rng.choice(forms if array.dtype == np.float16 else [*forms, np.ctypeslib.as_ctypes(array.copy())])


def as_float64(result):
    return (result if isinstance(result, torch.Tensor) else torch.from_dlpack(result)).detach().double().flatten()


@pytest.mark.parametrize("ops", [opdock.ops, ot.ops], ids=["arrays", "torch"])
def test_an_op_gives_its_definition_or_an_error(ops):
    computed = dict.fromkeys((name for name, *_ in cases(random.Random())), 0)
    for rng in map(random.Random, SEEDS):
        for name, inputs, attributes, definition in cases(rng):
            wide = rng.random() < 0.3
            given = [in_any_layout(rng, in_any_dtype(rng, tensor, wide)) for tensor in inputs]
            given = [in_any_container(rng, tensor) for tensor in given] if ops is opdock.ops else given
            try:
                got = getattr(ops, name)(*given, **attributes)
            except REFUSALS:
                continue
            tolerance = 1e-12 if wide else 1e-5
            torch.testing.assert_close(as_float64(got), definition(*inputs).flatten(), rtol=tolerance, atol=tolerance)
            computed[name] += 1
    assert min(computed.values()) > len(SEEDS) / 2


@pytest.mark.parametrize("seed", SEEDS)
def test_the_crf_class_gives_its_definition_or_an_error(seed):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    constraints = rng.choice([None, ot.tag_constraints({"I-X": 2, "O": 0, "B-X": 1})])
    crf = ot.CRF(3, rng.random() < 0.5, constraints=constraints).to(
        rng.choice([torch.float32, torch.float64, torch.half])
    )
    emissions = in_any_dtype(rng, 3 * torch.randn(2, 4, 3).double(), rng.random() < 0.3).requires_grad_()
    tags, live = torch.randint(3, (2, 4)), torch.rand(2, 4) < 0.7
    live[:, rng.randrange(4)] = True
    additive = torch.where(live, 0, -1e4)
    mask = rng.choice([live, live.long(), live.float(), live.to(torch.uint8), additive if not live.all() else live])
    turned = [each if crf.batch_first else each.transpose(0, 1) for each in (emissions, tags, mask)]
    if mask is additive:
        with pytest.raises(ValueError, match="additive"):
            crf(*turned)
        return

    exact = emissions.detach().double().requires_grad_()
    transition = torch.cat([crf.start_transitions[None], crf.end_transitions[None], crf.transitions]).detach().double()
    if constraints is not None:
        transition[0, 2] = transition[2, 2] = -math.inf
    want = -torch.stack([chain_loss(exact[at][live[at]], transition, tags[at][live[at]]) for at in range(2)])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        got = crf(*turned, reduction="none")
    assert [each.category for each in caught] == [ot.ForbiddenPathWarning] * bool(want.isinf().any())
    torch.testing.assert_close(got.double(), want, rtol=1e-5, atol=1e-5)

    (slopes,) = torch.autograd.grad(got.sum(), emissions)
    (exact_slopes,) = torch.autograd.grad(want[want.isfinite()].sum(), exact)
    torch.testing.assert_close(
        slopes, exact_slopes.to(slopes.dtype), rtol=0, atol=max(1e-5, torch.finfo(slopes.dtype).eps)
    )
    for at, path in enumerate(crf.decode(turned[0], turned[2])):
        paths, scores = all_paths(exact[at][live[at]], transition)
        assert scores[paths.index(tuple(path))] >= scores.max() - 1e-5
