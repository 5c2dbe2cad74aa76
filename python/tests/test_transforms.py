"""torch.func's transforms, beside the same functions written in PyTorch."""

import opdock
import opdock.torch as ot
import pytest
import torch
import torchcrf
from devices import DEVICES
from opdock.torch._build import Build
from places import BUILD
from torch import func
from torch.nn import functional

REDUCTIONS = {"none": lambda each: each, "sum": torch.sum, "mean": torch.mean}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    torch.compiler.reset()


@pytest.fixture
def kernel_calls(monkeypatch):
    calls, compute = [], Build.compute
    monkeypatch.setattr(
        Build, "compute", lambda build, *given: (calls.append(build.schema.name), compute(build, *given))[1]
    )
    return calls


def crf_cases(reduction):
    """The first rows of the emissions serve as the moves too."""
    crf = ot.CRF(3, batch_first=True).double().requires_grad_(False)
    tags, mask = torch.randint(3, (2, 4)), torch.tensor([[1, 1, 1, 1], [1, 1, 0, 0]]).bool()

    def by_enumeration(x):
        def scores(rows, paths):
            moves = x[0, :3].sin()[paths[:, :-1], paths[:, 1:]].sum(1)
            ends = crf.start_transitions[paths[:, 0]] + crf.end_transitions[paths[:, -1]]
            return rows.gather(1, paths.T).sum(0) + moves + ends

        each = [
            scores(x[at, :steps], tags[at, None, :steps])[0]
            - scores(x[at, :steps], torch.cartesian_prod(*[torch.arange(3)] * steps)).logsumexp(0)
            for at, steps in enumerate([4, 2])
        ]
        return REDUCTIONS[reduction](torch.stack(each))

    return [
        lambda x: func.functional_call(crf, {"transitions": x[0, :3].sin()}, (x, tags, mask, reduction)),
        by_enumeration,
    ]


def cases(name, reduction):
    """Two functions of a tensor [2, 4, 3]: ours, and PyTorch's."""
    if name == "crf":
        return crf_cases(reduction)
    labels, soft = torch.tensor([[0, 3, -100], [1, 1, 2]]), torch.rand(2, 4, 3, dtype=torch.float64)
    weight = torch.rand(4, dtype=torch.float64)
    if name == "huber":  # PyTorch's own has no forward mode of its backward pass.
        return [
            lambda x: ot.huber_loss(x, soft, reduction),
            lambda x: REDUCTIONS[reduction](torch.where((gap := (x - soft).abs()) < 1, gap * gap / 2, gap - 0.5)),
        ]
    function, arguments = {
        "logistic": ("binary_cross_entropy_with_logits", [soft]),
        "cross entropy": ("cross_entropy", [labels, weight]),
        "soft cross entropy": ("cross_entropy", [soft]),
    }[name]
    return [lambda x, m=module: getattr(m, function)(x, *arguments, reduction=reduction) for module in (ot, functional)]


def total(f):
    return lambda x: f(x).sin().sum()


def along(f):
    return lambda x: func.jvp(f, (x,), (x.cos(),))[1]


def mapped(f, axis=0):
    return lambda x: torch.vmap(f, axis)(torch.stack([x, 2 * x, -x], axis))


TRANSFORMS = {
    "grad": lambda f: func.grad(total(f)),
    "jvp": along,
    "jacrev": func.jacrev,
    "jacfwd": func.jacfwd,
    "hessian": lambda f: func.hessian(total(f)),
    "jacrev of jacrev": lambda f: func.jacrev(func.jacrev(total(f))),
    "jacrev of jacfwd": lambda f: func.jacrev(func.jacfwd(total(f))),
    "jvp of jvp": lambda f: along(along(f)),
    "vmap": lambda f: mapped(f, 2),
    "vmap of vmap": lambda f: mapped(mapped(f)),
    "vmap of grad": lambda f: mapped(func.grad(total(f))),
    "grad of vmap": lambda f: func.grad(total(mapped(f))),
    "vjp": lambda f: lambda x: func.vjp(f, x)[1](f(x))[0],
    "functionalize": func.functionalize,
    "vectorised hessian": lambda f: lambda x: torch.autograd.functional.hessian(total(f), x, vectorize=True),
}


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("name", ["crf", "huber", "logistic", "cross entropy", "soft cross entropy"])
def test_a_transform_gives_what_it_gives_of_pytorchs_own(name, transform):
    for reduction in ("none", "sum", "mean"):
        ours, theirs = cases(name, reduction)
        x = torch.randn(2, 4, 3, dtype=torch.float64)
        torch.testing.assert_close(TRANSFORMS[transform](ours)(x), TRANSFORMS[transform](theirs)(x))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("mask_dtype", [torch.bool, torch.long])
def test_per_sample_gradients_of_a_crf(device, mask_dtype):
    crf = ot.CRF(3, batch_first=True, constraints=ot.tag_constraints(["O", "B-X", "I-X"])).to(device)
    batch = [torch.randn(4, 5, 3), torch.randint(2, (4, 5)), (torch.rand(4, 5) < 0.8).to(mask_dtype)]
    batch = [each.to(device) for each in batch]

    def loss(weights, *sample):
        return -func.functional_call(crf, weights, tuple(each[None] for each in sample))

    per_sample = torch.vmap(func.grad(loss), (None, 0, 0, 0))
    found = per_sample(dict(crf.named_parameters()), *batch)
    for index in range(4):
        want = torch.autograd.grad(-crf(*(each[index][None] for each in batch)), list(crf.parameters()))
        torch.testing.assert_close([each[index] for each in found.values()], list(want))
    batch[1][2], batch[2][2] = 2, 1
    with pytest.warns(ot.ForbiddenPathWarning, match="forbidden for the tag 2 to start"):
        per_sample(dict(crf.named_parameters()), *batch)
        ot.check_errors()


def test_vmap_makes_one_call_where_the_op_has_a_batch(kernel_calls):
    crf, x, tags = (
        ot.CRF(3, batch_first=True).requires_grad_(False),
        torch.randn(5, 2, 4, 3, dtype=torch.float64),
        torch.randint(3, (5, 2, 4)),
    )
    for f, calls in [
        (lambda x, _: ot.huber_loss(x, x[0].expand_as(x)), 1),
        (lambda x, tags: ot.label_smooth_cross_entropy(x, tags, reduction="sum"), 1),
        (lambda x, tags: crf(x, tags, reduction="mean"), 1),
        (lambda x, _: crf.viterbi(x)[0], 1),
        (lambda x, _: crf.distribution(x).entropy(), 1),
        (func.grad(crf), 2),
        (lambda x, tags: crf(x, tags, reduction="token_mean"), 5),
        (lambda x, _: crf.nbest(x, 2)[0], 5),
    ]:
        want = torch.stack([f(*sample) for sample in zip(x, tags, strict=True)])
        kernel_calls.clear()
        torch.testing.assert_close(torch.vmap(f)(x, tags), want)
        assert len(kernel_calls) == calls
    assert torch.vmap(ot.huber_loss)(x[:0], x[:0]).shape == (0,)


def test_vmap_does_not_make_a_row_of_its_samples():
    with pytest.raises(opdock.Error, match="needs a last axis"):
        torch.vmap(ot.ops.label_smooth)(torch.rand(4))


@pytest.mark.skipif(not hasattr(torch.library, "register_vmap"), reason="it needs PyTorch 2.5")
def test_vmap_compiles():
    x, y = torch.randn(3, 4, requires_grad=True), torch.randn(3, 4)
    losses = [
        torch.compile(torch.vmap(ot.huber_loss), fullgraph=True, backend="aot_eager"),
        torch.vmap(functional.huber_loss),
    ]
    torch.testing.assert_close(*((each := loss(x, y), torch.autograd.grad(each.sum(), x)) for loss in losses))


def test_forward_mode_without_a_second_derivative_has_a_limit():
    x = torch.rand(5000, 1)
    torch.testing.assert_close(
        func.jvp(ot.ops.sigmoid, (x[:99],), (x[:99],)), func.jvp(torch.sigmoid, (x[:99],), (x[:99],))
    )
    with pytest.raises(opdock.LimitError, match="each of its 5000 output elements"):
        func.jvp(ot.ops.sigmoid, (x,), (x,))


def test_hvp_and_third_derivatives_are_those_of_pytorch_crf():
    ours, theirs = ot.CRF(3).double(), torchcrf.CRF(3).double()
    theirs.load_state_dict(ours.state_dict())
    emissions, direction = torch.randn(2, 4, 2, 3, dtype=torch.float64)
    tags, mask = torch.randint(3, (4, 2)), torch.arange(4)[:, None] < torch.tensor([4, 2])

    def derivatives(crf):
        x = emissions.clone().requires_grad_()
        value = crf(x, tags, mask, "token_mean")
        for _ in range(3):
            value = (torch.autograd.grad(value, x, create_graph=True)[0] * direction).sum()
        product = torch.autograd.functional.hvp(lambda x: crf(x, tags, mask), emissions, direction)[1]
        return product, value, *torch.autograd.grad(value, [x, *crf.parameters()])

    torch.testing.assert_close(derivatives(ours), derivatives(theirs))


@pytest.mark.parametrize("outer", [func.jacrev, func.jacfwd])
def test_third_derivatives_under_the_transforms(outer):
    logits, labels = torch.randn(2, 3, dtype=torch.float64), torch.tensor([2, 0])
    logits[0, 0] = 0

    def thirds(module, outer):
        def loss(x):
            return module.cross_entropy(x, labels) + module.binary_cross_entropy_with_logits(x, torch.ones_like(x) / 4)

        return outer(func.hessian(loss))(logits)

    torch.testing.assert_close(thirds(ot, outer), thirds(functional, func.jacrev))


def test_higher_derivatives_stay_finite_under_constraints():
    crf = ot.CRF(3, True, constraints=ot.tag_constraints(["O", "B", "I"])).double()
    emissions, tags = torch.randn(1, 3, 3, dtype=torch.float64, requires_grad=True), torch.tensor([[1, 2, -100]])

    def slope(x):
        return torch.autograd.grad(crf(x, tags), x, create_graph=True)[0]

    assert torch.autograd.gradgradcheck(slope, emissions)
    assert torch.autograd.gradgradcheck(lambda x: crf.distribution(x).marginals, emissions)


def test_a_third_derivative_of_any_other_plugin_is_an_error():
    softmax = ot.op("softmax_rows", host=opdock.Host([BUILD / "examples/softmax.so"]))
    with pytest.raises(opdock.Error, match="no third derivatives"):
        func.jacrev(func.hessian(lambda x: softmax(x)[0]))(torch.randn(3))
