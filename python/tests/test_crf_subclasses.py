"""pytorch-crf's private methods, which its subclasses call and replace."""

import math

import pytest
import torch
import torchcrf
from opdock.torch import CRF, tag_constraints

MASK = torch.tensor([[1, 1], [1, 1], [1, 0], [1, 0]]).bool()
both_orders = pytest.mark.parametrize("batch_first", [False, True])


@pytest.fixture
def batch():
    torch.manual_seed(0)
    return torch.randn(4, 2, 3, dtype=torch.float64, requires_grad=True), torch.randint(3, (4, 2))


def twins(batch_first, members=None):
    ours, theirs = (type("Own", (base,), members or {})(3, batch_first).double() for base in (CRF, torchcrf.CRF))
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def with_two_derivatives(value, inputs):
    first = torch.autograd.grad(value.sin().sum(), inputs, create_graph=True)
    return value, first, torch.autograd.grad(sum(each.square().sum() for each in first), inputs)


@both_orders
def test_they_give_pytorch_crfs_values_and_derivatives(batch, batch_first):
    (emissions, tags), both = batch, twins(batch_first)
    for method, more in (("_compute_score", (tags, MASK)), ("_compute_normalizer", (MASK,))):
        values = ((getattr(crf, method)(emissions, *more), [emissions, *crf.parameters()]) for crf in both)
        torch.testing.assert_close(*(with_two_derivatives(*each) for each in values))
    assert both[0]._viterbi_decode(emissions, MASK.byte()) == both[1]._viterbi_decode(emissions, MASK)


@both_orders
@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
def test_forward_and_decode_use_a_subclasss_own(batch, batch_first, reduction):
    members = {
        "_compute_normalizer": lambda self, x, mask: super(type(self), self)._compute_normalizer(x + x[:1], mask),
        "_viterbi_decode": lambda self, x, mask: super(type(self), self)._viterbi_decode(-x, mask),
    }
    given = [each.transpose(0, 1) if batch_first else each for each in (*batch, MASK)]
    ours, theirs = twins(batch_first, members)
    torch.testing.assert_close(ours(*given, reduction), theirs(*given, reduction))
    assert ours.decode(given[0]) == theirs.decode(given[0]) != CRF._viterbi_decode(ours, batch[0], torch.ones(4, 2))


def test_they_keep_to_holes_constraints_and_empty_sequences():
    crf = CRF(3, constraints=tag_constraints(["O", "B-X", "I-X"]))
    emissions, tags = torch.randn(4, 4, 3), torch.tensor([[9, 0, 0, 0], [1, -100, 0, 0], [9, 1, 0, 0], [2, 2, 0, 0]])
    mask = torch.tensor([[0, 1, 0, 1], [1, 1, 0, 1], [0, 1, 0, 1], [1, 1, 0, 1]])
    emissions[0, 0], emissions[1, 3] = math.nan, -math.inf
    normalizers = crf._compute_normalizer(emissions, mask * (tags != -100))
    assert normalizers[2:].tolist() == [0, -math.inf]
    likelihoods = crf(emissions[:, :3], tags[:, :3], mask[:, :3], "none")
    torch.testing.assert_close((crf._compute_score(emissions, tags, mask) - normalizers)[:3], likelihoods)


@both_orders
def test_a_batch_may_be_empty(batch_first):
    shape = (0, 4) if batch_first else (4, 0)
    emissions = torch.zeros(*shape, 3, requires_grad=True)
    likelihood = CRF(3, batch_first)(emissions, torch.zeros(shape, dtype=torch.long))
    likelihood.backward()
    assert (likelihood.item(), CRF(3, batch_first).decode(emissions)) == (0, [])
