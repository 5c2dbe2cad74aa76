import copy
import itertools
import math
import pickle
import re

import opdock
import pytest
import torch
import torchcrf
from devices import DEVICES
from opdock.torch import CRF, tag_constraints

TAGS = 5
both_orders = pytest.mark.parametrize("batch_first", [False, True])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def batch(batch_first=True, device="cpu", sequences=4, steps=6):
    lengths = torch.randint(1, steps + 1, (sequences, 1))
    tensors = (
        torch.randn(sequences, steps, TAGS),
        torch.randint(TAGS, (sequences, steps)),
        torch.arange(steps) < lengths,
    )
    return [(tensor if batch_first else tensor.transpose(0, 1)).to(device) for tensor in tensors]


def twins(batch_first, device="cpu"):
    theirs, ours = torchcrf.CRF(TAGS, batch_first), CRF(TAGS, batch_first)
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter)
    ours.load_state_dict(theirs.state_dict())
    return ours.to(device), theirs.to(device)


@both_orders
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
@pytest.mark.parametrize("masked", [False, True])
def test_losses_gradients_and_paths_are_pytorch_crfs(batch_first, device, reduction, masked):
    for _ in range(10):
        emissions, tags, mask = batch(batch_first, device)
        results = []
        for crf, mask_dtype in zip(twins(batch_first, device), (torch.uint8, torch.bool), strict=True):
            given = (mask if masked else torch.ones_like(mask)).to(mask_dtype)
            likelihood = crf(emissions.requires_grad_(), tags, given, reduction)
            slopes = torch.autograd.grad(likelihood.sum(), [emissions, *crf.parameters()])
            results.append((likelihood, slopes, crf.decode(emissions, given)))
        (likelihood, slopes, paths), (their_likelihood, their_slopes, their_paths) = results
        torch.testing.assert_close(likelihood, their_likelihood, rtol=1e-6, atol=1e-6)
        torch.testing.assert_close(slopes, their_slopes)
        assert paths == their_paths


def test_defaults_repr_and_state_dict_are_pytorch_crfs():
    ours, theirs = CRF(TAGS, constraints=torch.ones(TAGS + 2, TAGS, dtype=torch.bool)), torchcrf.CRF(TAGS)
    theirs.load_state_dict(ours.state_dict())
    assert (repr(ours), list(ours.state_dict())) == (repr(theirs), list(theirs.state_dict()))
    emissions, tags, mask = batch(batch_first=False)
    everything = torch.ones_like(mask)
    torch.testing.assert_close(ours(emissions, tags), theirs(emissions, tags, everything))
    assert ours.decode(emissions) == theirs.decode(emissions, everything)
    for clone in (copy.deepcopy(ours), pickle.loads(pickle.dumps(ours))):
        assert clone(emissions, tags) == ours(emissions, tags)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda kind: kind(0),
        lambda kind: kind(2)(torch.zeros(1, 2), torch.zeros(1, 2).long()),
        lambda kind: kind(2).decode(torch.zeros(1, 2, 3)),
        lambda kind: kind(2)(torch.zeros(1, 2, 2), torch.zeros(2, 2).long()),
        lambda kind: kind(2).decode(torch.zeros(1, 2, 2), torch.ones(3, 2).bool()),
        lambda kind: kind(2)(torch.zeros(1, 2, 2), torch.zeros(1, 2).long(), reduction="most"),
    ],
)
def test_misuse_raises_what_pytorch_crf_raises(misuse):
    with pytest.raises(ValueError) as theirs:
        misuse(torchcrf.CRF)
    with pytest.raises(ValueError, match=re.escape(str(theirs.value))):
        misuse(CRF)


def test_a_bad_tag_is_named():
    with pytest.raises(opdock.Error, match=r"Label\[1\] is 9"):
        CRF(2)(torch.zeros(2, 1, 2), torch.tensor([[0], [9]]))


def test_any_mask_and_ignored_tags_leave_steps_out():
    crf, theirs = twins(batch_first=True)
    emissions, tags, _ = batch(sequences=2)
    mask = torch.tensor([[0, 1, 0, 0, 1, 1], [0] * 6]).bool()
    kept = emissions[:1, mask[0]], tags[:1, mask[0]], mask[:1, mask[0]]
    emissions[~mask] = math.nan
    want = torch.stack([theirs(*kept), torch.tensor(0.0)])
    torch.testing.assert_close(crf(emissions, tags, mask, "none"), want)
    torch.testing.assert_close(crf(emissions, tags.masked_fill(~mask, -100), reduction="none"), want)
    assert crf.decode(emissions, mask) == [*theirs.decode(kept[0], kept[2]), []]


@both_orders
def test_partial_labels_marginals_and_nbest_agree_with_enumeration(batch_first):
    crf, emissions = CRF(3, batch_first, unknown_index=-1).double(), torch.randn(1, 4, 3, dtype=torch.float64)

    def order(tensor):
        return tensor if batch_first else tensor.transpose(0, 1)

    paths = torch.tensor(list(itertools.product(range(3), repeat=4)))
    chances = crf(order(emissions.expand(len(paths), -1, -1)), order(paths), reduction="none").exp().detach()
    partial = crf(order(emissions), order(torch.tensor([[-1, 2, -1, -1]])))
    torch.testing.assert_close(partial.exp(), chances[paths[:, 1] == 2].sum())
    marginals = torch.einsum("p,pst->st", chances, torch.nn.functional.one_hot(paths).double())
    torch.testing.assert_close(order(crf.marginals(order(emissions)))[0], marginals)
    best, scores = crf.nbest(order(emissions), 5)
    assert torch.equal(best.flatten(1), paths[chances.argsort(descending=True)[:5]])
    assert scores[0, 0] == crf.viterbi(order(emissions))[1][0]


@pytest.mark.parametrize(
    ("scheme", "letters", "span"),
    [
        ("BIO", "BI", "B-X (I-X )*"),
        *((each, each.replace("O", ""), "({3}-X |{0}-X ({1}-X )*{2}-X )") for each in ("BIOES", "BILOU", "BMES")),
    ],
)
def test_constraints_allow_exactly_the_well_formed_sequences(scheme, letters, span):
    names = ["O", *(f"{letter}-{kind}" for kind in "XY" for letter in letters)]
    span = span.format(*letters)
    grammar = re.compile(f"(O |{span}|{span.replace('X', 'Y')})*")
    crf = CRF(len(names), True, constraints=tag_constraints(names, scheme))
    paths = torch.tensor(list(itertools.product(range(len(names)), repeat=3)))

    def is_well_formed(path):
        return bool(grammar.fullmatch("".join(names[tag] + " " for tag in path)))

    emissions = 1e4 * torch.randn(len(paths), 3, len(names))
    assert crf(emissions, paths, reduction="none").isfinite().tolist() == [is_well_formed(path) for path in paths]
    assert all(is_well_formed(path) for path in crf.decode(emissions))


def test_constraints_refuse_a_tag_of_another_scheme():
    with pytest.raises(ValueError, match="'S-PER' is not of the scheme BIO"):
        tag_constraints(["O", "S-PER"])
