"""A module computes the same after each way of being made, moved, copied, saved and loaded."""

import copy
import pickle

import opdock
import pytest
import torch
import torchcrf
from devices import DEVICES
from opdock.torch import CRF, tag_constraints

NAMES = ["O", "B-PER", "I-PER"]
# Without constraints, I-PER would win each step.
EMISSIONS = torch.tensor([[[0.0, 1, 9]] * 3])


def constrained():
    return CRF(3, batch_first=True, constraints=tag_constraints(NAMES))


def on_meta():
    with torch.device("meta"):
        return constrained()


def loaded(crf, source, **options):
    crf.load_state_dict(source.state_dict(), **options)
    return crf


def as_the_first_release_pickled_it(crf):
    old = copy.deepcopy(crf)
    constraints = old.__dict__.pop("constraints")
    old.register_buffer("constraints", constraints, persistent=False)
    return pickle.loads(pickle.dumps(old))


WAYS = {
    "built on meta, to_empty": lambda crf, device: loaded(on_meta().to_empty(device=device), crf),
    "built on meta, assigned": lambda crf, device: loaded(on_meta(), crf.to(device), assign=True),
    "through meta": lambda crf, device: loaded(copy.deepcopy(crf).to("meta").to_empty(device=device), crf),
    "to_empty": lambda crf, device: loaded(constrained().to_empty(device=device), crf),
    "half": lambda crf, device: crf.to(device).half(),
    "type": lambda crf, device: crf.type(torch.float64).to(device),
    "deepcopy": lambda crf, device: copy.deepcopy(crf.to(device)),
    "pickle": lambda crf, device: pickle.loads(pickle.dumps(crf.to(device))),
    "an old pickle": lambda crf, device: loaded(as_the_first_release_pickled_it(crf).to_empty(device=device), crf),
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("way", WAYS)
def test_constraints_survive(way, device):
    crf = WAYS[way](constrained(), device)
    assert crf.decode(EMISSIONS.to(device)) == [[1, 2, 2]]
    assert torch.equal(crf.constraints, tag_constraints(NAMES).to(device))
    assert crf.state_dict().keys() == torchcrf.CRF(3).state_dict().keys()


def test_constraints_that_never_had_values_are_refused():
    with torch.device("meta"):
        crf = CRF(3, constraints=torch.ones(5, 3, dtype=torch.bool))
    with pytest.raises(ValueError, match="made on the meta device"):
        crf.to_empty(device="cpu").decode(EMISSIONS)


def test_a_meta_tensor_beside_real_ones_is_refused():
    with pytest.raises(opdock.Error, match="Transition is on meta, but Emission is on cpu"):
        on_meta()(EMISSIONS, torch.zeros(1, 3, dtype=torch.long))
    with pytest.raises(opdock.Error, match="Y is on cpu, but X is on meta"):
        opdock.torch.huber_loss(EMISSIONS.to("meta"), EMISSIONS)
    assert on_meta()(EMISSIONS.to("meta"), torch.zeros(1, 3, dtype=torch.long, device="meta")).is_meta
