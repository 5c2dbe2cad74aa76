"""What the CRF class could misread, and what it says of tags that it forbids."""

import math
import warnings

import pytest
import torch
from devices import DEVICES
from opdock.torch import CRF, ForbiddenPathWarning, check_errors, tag_constraints

NAMES = ["O", "B-LOC", "I-LOC"]
LABEL2ID = {"I-LOC": 2, "O": 0, "B-LOC": 1}
ID2LABEL = {number: name for name, number in LABEL2ID.items()}
each_device = pytest.mark.parametrize("device", DEVICES)
both_modes = pytest.mark.parametrize("compiled", [False, True])


def maybe_compiled(function, compiled):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, backend="aot_eager") if compiled else function


@pytest.mark.parametrize(
    "tags", [LABEL2ID, ID2LABEL, {str(n): name for n, name in ID2LABEL.items()}, LABEL2ID.keys(), ID2LABEL.values()]
)
def test_a_dict_of_labels_goes_by_its_numbers(tags):
    assert torch.equal(tag_constraints(tags), tag_constraints(NAMES))


def test_labels_with_a_gap_or_no_order_are_not_taken_in_silence():
    with pytest.raises(ValueError, match="each number from 0 to 1"):
        tag_constraints({"O": 0, "B-LOC": 2})
    with pytest.warns(UserWarning, match="no fixed order"):
        tag_constraints(set(NAMES))


@each_device
@both_modes
@pytest.mark.parametrize("stray", [-1e4, -math.inf, math.nan, 0.5, 2])
def test_a_mask_that_is_not_0_or_1_is_refused(stray, compiled, device):
    crf, emissions = CRF(3, batch_first=True).to(device), torch.randn(1, 3, 3, device=device)
    mask, tags = torch.tensor([[1, 0, stray]], device=device), torch.zeros(1, 3, dtype=torch.long, device=device)
    for call in (lambda: crf(emissions, tags, mask), lambda: crf.marginals(emissions, mask)):
        with pytest.raises(ValueError, match=f"it holds {stray:g}; for an additive"):
            maybe_compiled(call, compiled)()
            check_errors()


@each_device
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int64, torch.float16])
def test_a_mask_of_0_and_1_may_have_any_dtype(dtype, device):
    crf, emissions = CRF(3, batch_first=True).to(device), torch.randn(1, 3, 3, device=device)
    mask = torch.tensor([[True, False, True]], device=device)
    assert crf.decode(emissions, mask.to(dtype)) == crf.decode(emissions, mask)


def test_an_additive_mask_with_no_padding_is_a_warning():
    with pytest.warns(RuntimeWarning, match="no step counts"):
        CRF(3).decode(torch.randn(2, 1, 3), torch.zeros(2, 1))


@each_device
@both_modes
@pytest.mark.parametrize(
    ("scheme", "tags", "cause"),
    [
        ("BIO", [-100, 2, 0], "step 1: it is forbidden for the tag 2 to start a sequence"),
        ("BIO", [0, -100, 2], "step 2: it is forbidden for the tag 2 to follow the tag 0 at step 0"),
        ("BIOES", [0, 0, 1], "step 2: it is forbidden for the tag 1 to end a sequence"),
        ("BIOES", [1, -1, 0], "step 2: it is forbidden for the tag 0 to follow what is possible at step 1"),
    ],
)
def test_a_forbidden_path_is_a_warning_that_names_its_move(scheme, tags, cause, compiled, device):
    crf = CRF(3, constraints=tag_constraints(NAMES, scheme), unknown_index=-1).to(device)
    emissions = torch.randn(3, 2, 3, device=device, requires_grad=True)
    labels = torch.tensor([[0, 0, 0], tags], device=device).T
    with pytest.warns(ForbiddenPathWarning, match=f"1 of 2 sequences.*In sequence 1, {cause}.*Mend the tags"):
        likelihood = maybe_compiled(crf, compiled)(emissions, labels, reduction="none")
        check_errors()
    assert likelihood.isinf().tolist() == [False, True]
    likelihood.sum().backward()
    assert emissions.grad.isfinite().all() and not emissions.grad[:, 1].any()


def test_an_emission_that_rules_out_its_tag_is_named_and_a_legal_path_is_quiet():
    crf, emissions = CRF(3, batch_first=True), torch.tensor([[[0, 0, 0], [0, -math.inf, 0]]])
    with pytest.warns(ForbiddenPathWarning, match="sequence 0, step 1: the tag 1 has an emission of -inf"):
        crf(emissions, torch.tensor([[0, 1]]))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert crf(emissions, torch.tensor([[0, 2]])).isfinite()


@pytest.mark.parametrize(("score", "cause"), [(math.inf, "NaN or \\+inf"), (math.nan, "NaN"), (-math.inf, "forbidden")])
def test_decoding_warns_of_a_sequence_without_a_best_path(score, cause):
    emissions = torch.zeros(2, 3, 4)
    emissions[1, 1] = score
    with pytest.warns(RuntimeWarning, match=f"sequence 1 has no best path.*{cause}"):
        paths = CRF(4, batch_first=True).decode(emissions)
    assert min(paths[0]) >= 0 and paths[1] == [-1] * 3
