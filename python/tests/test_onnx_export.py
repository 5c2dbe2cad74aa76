"""Each model is exported once, and then run on other shapes, against eager PyTorch."""

import math

import numpy as np
import opdock
import opdock.onnx
import opdock.torch as ot
import pytest
import torch
from onnx_models import onnx, onnxruntime
from places import install

pytestmark = pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")
TAGS = ["O", "B-X", "I-X", "B-Y", "I-Y"]
EXPORTERS = ["traced", *["captured"] * hasattr(torch.onnx, "ops")]


class Model(torch.nn.Module):
    def __init__(self, function, crf=None):
        super().__init__()
        self.function, self.crf = function, crf

    def forward(self, a, b=None, c=None, d=None):
        return self.function(*(each for each in (a, b, c, d) if each is not None))


class Exported:
    def __init__(self, folder, model, example, exporter, own_nodes=False, host=opdock.default_host):
        self.model, self.names = model.eval(), list("abcd"[: len(example)])
        axes = {
            name: dict(enumerate(["rows", "steps"][: each.dim()]))
            for name, each in zip(self.names, example, strict=True)
        }
        how = {"dynamo": False, "dynamic_axes": axes, "opset_version": 17}
        if exporter == "captured":
            how = {"dynamo": True, "dynamic_shapes": axes, "verbose": False}
        file = str(folder / "model.onnx")
        (opdock.onnx.export if own_nodes else torch.onnx.export)(model, example, file, input_names=self.names, **how)
        onnx.checker.check_model(file)
        self.graph = onnx.load(file).graph
        self.domains = {node.domain for node in self.graph.node}
        options = opdock.onnx.session_options(host=host) if own_nodes else None
        self.session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])

    def __call__(self, *inputs):
        return self.session.run(None, {name: each.numpy() for name, each in zip(self.names, inputs, strict=True)})

    def assert_agrees(self, *inputs):
        with torch.no_grad():
            wanted = self.model(*inputs)
        self(*inputs)  # From its second run on a shape, ONNX Runtime lays out its memory in another way.
        for index, (got, want) in enumerate(zip(self(*inputs), wanted, strict=True)):
            np.testing.assert_allclose(
                got, want.numpy(), rtol=2e-5, atol=1e-5 * want.is_floating_point(), err_msg=f"output {index}"
            )
            assert (got.dtype, got.shape) == (want.numpy().dtype, want.shape)


@pytest.fixture(params=EXPORTERS)
def exporter(request):
    torch.manual_seed(0)
    return request.param


def batches():
    """Whole numbers make ties."""
    for shape in [(1, 1), (3, 1), (1, 7), (6, 9), (2, 300)]:
        for emissions in (torch.randn(*shape, 5) * 3, torch.randint(2, (*shape, 5)).float(), torch.zeros(*shape, 5)):
            for share in (1, 0.6, 0):
                yield emissions, (torch.rand(shape) < share).long()


def spoilt_batch():
    emissions, mask = torch.randn(5, 4, 5), torch.ones(5, 4, dtype=torch.int64)
    emissions[0, 1], emissions[1, 2, 3], emissions[2, 0, 0], emissions[3, 3, :4] = (
        -math.inf,
        math.nan,
        math.inf,
        -math.inf,
    )
    emissions[4, 2], mask[4, 2] = math.nan, 0
    return emissions, mask


@pytest.mark.parametrize("own_nodes", [False, True])
@pytest.mark.parametrize("batch_first", [True, False])
def test_viterbi_is_right_for_any_batch_length_and_mask(tmp_path, exporter, own_nodes, batch_first):
    crf = ot.CRF(5, batch_first, constraints=ot.tag_constraints(TAGS))
    for parameter in crf.parameters():
        parameter.data = torch.randint_like(parameter, 2) if batch_first else torch.randn_like(parameter)
    model = Model(lambda emissions, mask: (*crf.viterbi(emissions, mask), crf.marginals(emissions, mask)), crf)
    exported = Exported(tmp_path, model, (torch.randn(3, 4, 5), torch.ones(3, 4).long()), exporter, own_nodes)
    assert exported.domains == ({"", "ai.opdock"} if own_nodes else {""})
    for emissions, mask in batches():
        exported.assert_agrees(emissions, mask)
    emissions, mask = (each if batch_first else each.transpose(0, 1) for each in spoilt_batch())
    np.testing.assert_array_equal(exported(emissions, mask)[0], crf.viterbi(emissions, mask)[0])
    with pytest.raises(Exception, match=r"(?i)out of (range|bounds)"):
        exported(torch.zeros(1, 2, 5), torch.tensor([[0, -10_000]]))


@pytest.mark.filterwarnings("ignore::opdock.torch.ForbiddenPathWarning")
@pytest.mark.parametrize("own_nodes", [False, True])
def test_the_likelihood(tmp_path, exporter, own_nodes):
    crf = ot.CRF(5, True, constraints=ot.tag_constraints(TAGS), unknown_index=-1)

    def likelihoods(emissions, mask, tags):
        partly = crf(emissions, None, mask, "mean", candidates=emissions >= 0)
        return crf(emissions, tags, mask, "none"), crf(emissions, tags.clamp(max=0), mask, "token_mean"), partly

    example = torch.randn(3, 4, 5), torch.ones(3, 4).long(), torch.zeros(3, 4).long()
    exported = Exported(tmp_path, Model(likelihoods, crf), example, exporter, own_nodes)
    choices = torch.tensor([0, 0, 1, 1, 2, 3, -1, -100])
    for emissions, mask in batches():
        exported.assert_agrees(emissions, mask, choices[torch.randint(len(choices), mask.shape)])
    for bad in (5, -2):
        with pytest.raises(Exception, match=r"(?i)out of (range|bounds)|Label\[0\]"):
            exported(torch.zeros(1, 1, 5), torch.ones(1, 1).long(), torch.tensor([[bad]]))


def test_float64_with_constraints_and_no_mask(tmp_path, exporter):
    crf = ot.CRF(5, True, constraints=ot.tag_constraints(TAGS)).double()
    model = Model(lambda emissions, tags: (crf(emissions, tags, reduction="none"), crf.viterbi(emissions)[0]), crf)
    exported = Exported(tmp_path, model, (torch.randn(3, 4, 5).double(), torch.zeros(3, 4).long()), exporter)
    exported.assert_agrees(torch.randn(2, 7, 5).double(), torch.randint(2, (2, 7)))
    if exporter == "captured":  # ONNX Runtime 1.18 corrupts memory for a value whose elements nothing reads.
        read = {name for node in exported.graph.node if node.op_type != "Shape" for name in node.input}
        read |= {each.name for each in exported.graph.output}
        assert {name for node in exported.graph.node for name in node.output} <= read


@pytest.mark.skipif("captured" not in EXPORTERS, reason="only the new exporter fixes such an axis")
def test_an_example_of_one_sequence_is_refused(tmp_path):
    crf = ot.CRF(5, True)
    with pytest.raises(Exception, match="at least 2 sequences"):
        Exported(tmp_path, Model(crf.viterbi, crf), (torch.randn(1, 4, 5),), "captured")


def every_loss(scores, targets, labels, logits):
    weight, mask = torch.tensor([1.0, 0.0, 2.0]), labels != 1
    grades = (targets * 3).floor()
    offsets = torch.arange(scores.shape[0] + 1) * scores.shape[1]
    return (
        ot.huber_loss(scores, targets, "none", 0.3),
        ot.log_loss(scores.sigmoid(), targets, "none", 1e-9),
        ot.log_loss_with_logits(scores * 30, targets.round(), "none"),
        ot.binary_cross_entropy_with_logits(scores, targets, pos_weight=weight[2:]),
        ot.rank_loss(scores, scores.flip(1), targets, "sum"),
        ot.label_smooth(logits.softmax(-1), 0.1),
        ot.label_smooth_cross_entropy(logits, labels, 2, "none", 0.2, weight / 3),
        ot.cross_entropy(logits.transpose(1, 2), labels, weight, ignore_index=2, label_smoothing=0.1),
        ot.cross_entropy(logits.transpose(1, 2), logits.transpose(1, 2).flip(0).softmax(1), weight),
        ot.query_rank_loss(scores, grades, reduction="none", mask=mask),
        ot.query_rank_loss(scores.round(), grades, weighting="ndcg", lengths=mask.sum(1)),
        ot.query_rank_loss(scores.flatten(), grades.flatten(), offsets, "none", "ndcg"),
    )


@pytest.mark.parametrize("own_nodes", [False, True])
def test_every_loss(tmp_path, exporter, own_nodes):
    def inputs(*shape):
        return torch.randn(shape), torch.rand(shape), torch.randint(3, shape), torch.randn(*shape, 3)

    exported = Exported(tmp_path, Model(every_loss), inputs(3, 4), exporter, own_nodes)
    assert ("ai.opdock" in exported.domains) == own_nodes
    for shape in [(1, 1), (2, 7), (9, 3)]:
        exported.assert_agrees(*inputs(*shape))
    scores, targets, labels, logits = inputs(1, 4)
    tiny = exported(torch.full((1, 4), -0.6), torch.zeros(1, 4), labels, logits)[2]
    np.testing.assert_allclose(tiny, math.exp(-18), rtol=1e-5)
    assert np.isfinite(exported(torch.full((1, 4), -200.0), targets, labels, logits)[1]).all()
    with pytest.raises(Exception, match=r"(?i)out of (range|bounds)|Label\[0\]"):
        exported(scores, targets, labels * 0 - 1, logits)


def test_decode_names_viterbi(tmp_path, exporter):
    crf = ot.CRF(5)
    with pytest.raises(Exception, match=r"call CRF\.viterbi"):
        Exported(tmp_path, Model(lambda x: torch.tensor(crf.decode(x)), crf), (torch.randn(3, 4, 5),), exporter)


def test_any_plugin_exports_as_a_node_of_its_own(tmp_path, exporter):
    host = opdock.Host([install("v1_0_times_2", tmp_path / "plugins")])
    stretch = ot.op("stretch", host=host)
    model = Model(lambda x: (stretch(x) + 1,))
    Exported(tmp_path, model, (torch.ones(3),), exporter, True, host).assert_agrees(torch.randn(5))
    with pytest.raises(Exception, match=r"export it with opdock\.onnx\.export"):
        Exported(tmp_path, model, (torch.ones(3),), exporter)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_a_saved_pipeline_decodes_as_the_module_does(tmp_path, dtype):
    crf, host = ot.CRF(5, True, constraints=ot.tag_constraints(TAGS)).to(dtype), opdock.Host()
    crf.save_pipeline(tmp_path / "tagger.json")
    pipeline = host.load(tmp_path / "tagger.json")
    assert pipeline.constants["transitions"].shape == (7, 5)
    emissions, mask = torch.randn(4, 6, 5, dtype=torch.promote_types(dtype, torch.float32)), torch.rand(4, 6) < 0.8
    for _ in range(2):
        got = pipeline.run({"emissions": emissions, "mask": mask})
        np.testing.assert_array_equal(got["tags"], crf.viterbi(emissions, mask)[0])
        torch.nn.init.normal_(crf.transitions, std=5)
        crf.save_pipeline(tmp_path / "tagger.json")
        host.reload()
