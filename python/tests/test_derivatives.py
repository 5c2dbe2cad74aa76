"""For every op, every output and every mode of differentiation, the derivative is right or the call raises."""

import numpy as np
import opdock
import opdock.torch as ot
import pytest
import torch
from torch.autograd import forward_ad

STEP = 1e-6


def backward(f, x, direction):
    x = x.clone().requires_grad_()
    (f(x) + 0 * x.sum()).backward()  # Another path to x keeps PyTorch itself from noticing a dropped one.
    return (x.grad * direction).sum()


def compiled(f, x, direction):
    torch.compiler.reset()
    return backward(torch.compile(f, fullgraph=True, backend="aot_eager"), x, direction)


def dual(f, x, direction):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(f(forward_ad.make_dual(x, direction))).tangent


def along(transform):
    return lambda f, x, direction: (transform(f)(x) * direction).sum()


FIRST_ORDER = {
    "backward": backward,
    "compiled": compiled,
    "dual numbers": dual,
    "jvp": lambda f, x, direction: torch.func.jvp(f, (x,), (direction,))[1],
    "jvp of vmap": lambda f, x, direction: torch.func.jvp(torch.vmap(f), (x[None],), (direction[None],))[1][0],
    "grad": along(torch.func.grad),
    "jacfwd": along(torch.func.jacfwd),
    "jacrev": along(torch.func.jacrev),
}


def slope_of(f, direction):
    def slope(x):
        x = x if x.requires_grad else x.clone().requires_grad_()
        return (torch.autograd.grad(f(x) + 0 * x.tanh().sum(), x, create_graph=True)[0] * direction).sum()

    return slope


def functions_of(name):
    """One for each floating input and output of the op's first example, from that input to a number."""
    schema = opdock.describe(name)
    example = schema["examples"][0]
    dtypes = {port["name"]: max(port["dtypes"]) for port in schema["inputs"]}
    inputs = {
        port.replace("@GRAD", "_grad"): torch.tensor(np.array(numbers, float).astype(dtypes[port]))
        for port, numbers in example["inputs"].items()
    }
    op, attributes = getattr(ot.ops, name), example["attrs"]
    for output in (port["name"] for port in schema["outputs"] if "float64" in port["dtypes"]):
        if output.endswith("@GRAD") and output.removesuffix("@GRAD") not in inputs:
            continue
        weights = torch.rand_like(op(**inputs, **attributes, outputs=[output])) + 0.5
        for port in (port for port, tensor in inputs.items() if tensor.is_floating_point()):

            def f(x, port=port, output=output, weights=weights):
                return (op(**{**inputs, port: x}, **attributes, outputs=[output]) * weights).sum()

            # Away from the kinks that examples like to sit on.
            yield f"{output} by {port}", f, inputs[port] * 0.9 + 0.01 * torch.rand_like(inputs[port])


def is_right_or_refused(mode, f, x, direction):
    """Returns whether it was computed."""
    try:
        got = mode(f, x, direction)
    except (opdock.Error, RuntimeError):
        return False
    want = (f(x + STEP * direction) - f(x - STEP * direction)).detach() / (2 * STEP)
    torch.testing.assert_close(torch.zeros_like(want) if got is None else got, want, rtol=1e-5, atol=1e-6)
    return True


@pytest.mark.filterwarnings("ignore:There is a performance drop", "ignore:Error detected in")
@pytest.mark.parametrize("name", dir(opdock.ops))
def test_a_derivative_is_right_or_an_error(name):
    torch.manual_seed(0)
    computed = set()
    for case, f, x in functions_of(name):
        print(case)  # pytest shows it after a failure.
        direction = torch.randn_like(x)
        for mode in FIRST_ORDER:
            if (mode != "compiled" or not name.endswith("_grad")) and is_right_or_refused(
                FIRST_ORDER[mode], f, x, direction
            ):
                computed.add(mode)
        for mode in (backward, dual):
            is_right_or_refused(mode, slope_of(f, direction), x, direction)
    promised = set(FIRST_ORDER) - ({"compiled"} if name.endswith("_grad") else set())
    assert computed >= (promised if opdock.describe(name).get("gradient") else set())


def test_a_tangent_may_enter_in_the_backward_pass():
    x = torch.tensor([0.5, 5.0], requires_grad=True)
    loss = ot.ops.huber_loss(x, torch.zeros(2))
    with forward_ad.dual_level():
        (slope,) = torch.autograd.grad(loss, x, forward_ad.make_dual(torch.ones(2), torch.tensor([2.0, 3.0])))
        assert forward_ad.unpack_dual(slope).tangent.tolist() == [1, 3]


def test_an_exported_graph_refuses_a_tangent():
    program = torch.export.export(ot.HuberLoss(), (torch.ones(2), torch.ones(2))).module()
    with pytest.raises(opdock.Error, match="no forward-mode derivatives"):
        dual(lambda x: program(x, torch.zeros(2)), torch.ones(2), torch.ones(2))


def test_an_op_of_constants_may_stand_in_a_forward_mode_computation():
    def f(x):
        return x * ot.huber_loss(torch.tensor([3.0]), torch.zeros(1))

    assert torch.func.jvp(f, (torch.tensor(1.0),), (torch.tensor(1.0),))[1] == 2.5


@pytest.mark.parametrize("is_compiled", [False, True])
def test_an_intermediate_is_an_error_only_if_a_gradient_flows_through_it(is_compiled):
    def both(x):
        return ot.ops.huber_loss(x, torch.tensor([2.0, 0.0]), outputs=["Out", "Residual"])

    torch.compiler.reset()
    run = torch.compile(both, fullgraph=True, backend="aot_eager") if is_compiled else both
    x = torch.tensor([1.0, 5.0], requires_grad=True)
    run(x)[0].sum().backward()
    assert x.grad.tolist() == [-1, 1]
    with pytest.raises(opdock.Error, match="no gradient flows through Residual; detach it"):
        sum(each.sum() for each in run(x)).backward()
