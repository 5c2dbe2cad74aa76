"""Exported programs and pickles, from this release and from the first."""

import io
import pickle
import subprocess
import sys

import opdock.torch as ot
import pytest
import torch
import torchcrf
from places import install


class Model(torch.nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.crf = ot.CRF(3, batch_first=True, constraints=ot.tag_constraints(["O", "B-X", "I-X"]))
        self.function = forward

    def forward(self, *inputs):
        return self.function(self.crf, *inputs)


def reloaded(program):
    torch.export.save(program, file := io.BytesIO())
    file.seek(0)
    return torch.export.load(file).module()


@pytest.mark.parametrize("strict", [False, True])
def test_viterbi_and_the_loss_export_with_any_batch_and_length(strict):
    model = Model(lambda crf, x, tags, mask: (*crf.viterbi(x, mask), crf(x, tags, mask, "none")))
    axes = dict(enumerate(torch.export.dims("batch", "steps")))

    def inputs(*shape):
        return torch.randn(*shape, 3), torch.randint(2, shape), (torch.rand(shape) < 0.8).long()

    program = reloaded(torch.export.export(model, inputs(2, 5), dynamic_shapes=((axes,) * 3,), strict=strict))
    for shape in ((2, 5), (7, 30), (1, 1)):
        given = inputs(*shape)
        torch.testing.assert_close(program(*given), model(*given))


@pytest.mark.parametrize(("later", "factor"), [("v1_0_times_7", 7), ("v1_1_times_3", 3), ("another_output", 2)])
def test_a_program_runs_with_a_later_version_of_its_plugin(tmp_path, later, factor):
    start = (
        "import opdock, opdock.torch, torch; opdock.add_plugins('plugin.so'); x = torch.ones(1, requires_grad=True)\n"
    )
    saving = """
class Model(torch.nn.Module):
    def forward(self, x):
        return opdock.torch.ops.stretch(x, pause_ms=0)
torch.export.save(torch.export.export(Model(), (x,)), "saved.pt2")
"""
    loading = "y = torch.export.load('saved.pt2').module()(x); print(y.item(), torch.autograd.grad(y, x)[0].item())"
    for build, script in (("v1_0_times_2", saving), (later, loading)):
        install(build, tmp_path)
        printed = subprocess.check_output([sys.executable, "-c", start + script], cwd=tmp_path, text=True)
    assert printed.split() == [f"{factor:.1f}"] * 2


# Each op's arguments in the first release, where its gradient op had the gradient that arrives after the last input.
FIRST_RELEASE = {
    "add": "X Y",
    "crf_decoding": "Emission Transition Offsets Length Mask",
    "crf_marginals": "Emission Transition Offsets Length Mask",
    "crf_nbest": "Emission Transition Offsets Length Mask n",
    "feature_sum": "Table Ids",
    "huber_loss": "X Y delta reduction",
    "label_smooth": "X PriorDist epsilon",
    "label_smooth_cross_entropy": "Logits Label PriorDist epsilon ignore_index reduction",
    "linear": "X Weight Bias",
    "linear_chain_crf": "Emission Transition Label Offsets Length Mask ignore_index unknown_index reduction",
    "log_loss": "Predicted Labels epsilon reduction",
    "log_loss_with_logits": "Logits Labels reduction",
    "query_rank_loss": "Score Relevance Offsets weighting reduction",
    "rank_loss": "Label Left Right reduction",
    "scale": "X scale bias",
    "sigmoid": "X",
    "softmax": "X",
}


@pytest.mark.parametrize("name", FIRST_RELEASE)
def test_the_first_releases_custom_ops_keep_their_arguments(name):
    for op in (name, f"{name}_grad")[: 1 if name.startswith("crf_") else 2]:
        arguments = [each.name for each in getattr(torch.ops.opdock, f"{op}_1_0_0").default._schema.arguments]
        assert [each for each in arguments if "_grad" not in each] == [
            *(f"_{each}" for each in FIRST_RELEASE[name].split()),
            "wanted",
        ]


def test_a_program_of_the_first_releases_ops_runs_and_trains():
    def as_it_was_traced(crf, x, tags):
        transition = torch.cat([crf.start_transitions[None], crf.end_transitions[None], crf.transitions])
        return -torch.ops.opdock.linear_chain_crf_1_0_0(x, transition, tags, None, None, None, -100, None, "sum", 1)[0]

    model, x, tags = Model(as_it_was_traced), torch.randn(2, 4, 3, requires_grad=True), torch.randint(3, (2, 4))
    model.crf.constraints = None
    likelihoods = reloaded(torch.export.export(model, (x, tags)))(x, tags), model.crf(x, tags)
    torch.testing.assert_close(*((each, torch.autograd.grad(each, x)) for each in likelihoods))
    assert not hasattr(torch.ops.opdock, "huber_loss_9_0_0")


def test_a_model_that_was_pickled_with_pytorch_crf_loads_under_our_class(monkeypatch):
    old = torch.nn.ModuleDict({"crf": torchcrf.CRF(3, batch_first=True)})
    stored = pickle.dumps(old)
    monkeypatch.setitem(sys.modules, "torchcrf", ot)
    new = pickle.loads(stored)
    x, tags = torch.randn(2, 4, 3), torch.randint(3, (2, 4))
    assert type(new.crf) is ot.CRF
    torch.testing.assert_close(new.double().crf(x.double(), tags), old.double().crf(x.double(), tags))
    assert new.crf.decode(x) == old.crf.decode(x.double())
