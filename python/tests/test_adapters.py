"""Every framework gives the same values, gradients and errors, for each example of each op."""

import re

import numpy as np
import opdock
import pytest

from adapters import ADAPTERS, NumPy

OPS = [name for plugin in opdock.plugins()["plugins"] for name in plugin["ops"] if not name.endswith("_grad")]
pytestmark = pytest.mark.parametrize("op", [*OPS, pytest.param("fresh", id="made_by_opdock_new")])


@pytest.fixture
def host(op, request):
    return opdock.Host([request.getfixturevalue("made_by_opdock_new")]) if op == "fresh" else opdock.default_host


@pytest.fixture(params=ADAPTERS, ids=lambda kind: kind.__name__)
def adapter(request, host):
    return request.param(host)


def examples(schema):
    """Each one's inputs, attributes and outputs, in both precisions."""
    assert schema["examples"]
    dtypes = {port["name"]: port["dtypes"] for port in schema["inputs"] + schema["outputs"]}
    for example in schema["examples"]:
        for floating in ("float32", "float64"):

            def arrays(tensors, floating=floating):
                return {
                    name: np.array(each, floating if floating in dtypes[name] else dtypes[name][-1])
                    for name, each in tensors.items()
                }

            yield arrays(example["inputs"]), example["attrs"], arrays(example["outputs"])


def assert_same(got, of_numpy, stated):
    for name, want in of_numpy.items():
        assert (got[name].dtype, got[name].shape) == (want.dtype, want.shape), name
        np.testing.assert_allclose(
            got[name], want, rtol=4 * np.finfo(np.result_type(want, np.float32)).eps, err_msg=name
        )
        np.testing.assert_allclose(got[name], stated[name], rtol=1e-4, atol=1e-5, err_msg=name)


def test_values(adapter, host, op):
    for inputs, attributes, stated in examples(host.describe(op)):
        call = op, inputs, attributes, list(stated)
        assert_same(adapter.values(*call), NumPy(host).values(*call), stated)


def test_gradients(adapter, host, op):
    schema = host.describe(op)
    if not schema["gradient"]:
        pytest.skip("it has no gradient")
    for given, attributes, outputs in examples(host.describe(schema["gradient"])):
        inputs = {name: each for name, each in given.items() if name in adapter.ports(op)}
        upstreams = {name.removesuffix("@GRAD"): each for name, each in given.items() if name.endswith("@GRAD")}
        stated = {name.removesuffix("@GRAD"): each for name, each in outputs.items() if name.endswith("@GRAD")}
        saved = {name: each for name, each in given.items() if name not in inputs and not name.endswith("@GRAD")}
        call = op, inputs | saved, attributes, upstreams, list(stated)
        assert_same(adapter.gradients(*call), NumPy(host).gradients(*call), stated)


def spoilt(inputs, attributes, schema):
    if len(inputs) > 1:
        second = next(port["name"] for port in schema["inputs"][1:] if port["name"] in inputs)
        yield inputs | {second: np.zeros((7, 11, 13, 2), inputs[second].dtype)}, attributes
    yield inputs | {schema["inputs"][0]["name"]: inputs[schema["inputs"][0]["name"]].astype("float16")}, attributes
    for name, each in inputs.items():
        if each.dtype.kind == "i":
            yield inputs | {name: np.full_like(each, 99_999)}, attributes
    for attribute in schema["attributes"]:
        if "choices" in attribute:
            yield inputs, attributes | {attribute["name"]: "another"}


def test_errors(adapter, host, op):
    schema, compared = host.describe(op), 0
    inputs, attributes, stated = list(examples(schema))[-1]
    for given in spoilt(inputs, attributes, schema):
        try:
            NumPy(host).values(op, *given, list(stated))
        except opdock.Error as error:
            # ONNX Runtime refuses the dtype of a first input by itself.
            own = "|is invalid" * ("is float16; it must" in str(error))
            with pytest.raises(Exception, match=re.escape(str(error)) + own):
                adapter.values(op, *given, list(stated))
            compared += 1
    assert compared
