"""Each framework, behind one interface. Tensors go in and out as dicts of NumPy arrays, by their ports' names."""

import json

import numpy as np
import opdock
from frameworks import require


class Adapter:
    def __init__(self, host):
        self.host = host

    def ports(self, op):
        return [port["name"] for port in self.host.describe(op)["inputs"]]

    def call(self, function, op, inputs, attributes, outputs):
        results = function(*map(inputs.get, self.ports(op)), **attributes, outputs=outputs)
        return dict(zip(outputs, results if len(outputs) > 1 else [results], strict=True))

    def gradients(self, op, inputs, attributes, upstreams, subjects):
        """Without autograd, the gradient op is called by name."""
        given = inputs | {f"{name}@GRAD": each for name, each in upstreams.items()}
        found = self.values(
            self.host.describe(op)["gradient"], given, attributes, [f"{name}@GRAD" for name in subjects]
        )
        return dict(zip(subjects, found.values(), strict=True))


class NumPy(Adapter):
    def values(self, op, inputs, attributes, outputs):
        return self.call(self.host.op(op), op, inputs, attributes, outputs)


class OnnxRuntime(Adapter):
    def values(self, op, inputs, attributes, outputs):
        from onnx_models import one_node, session_of

        wired = [port["name"] if port["name"] in outputs else "" for port in self.host.describe(op)["outputs"]]
        model, feed = one_node(op, [*map(inputs.get, self.ports(op))], wired, opdock_attributes=json.dumps(attributes))
        results = session_of(model, opdock.onnx.session_options(host=self.host)).run(outputs, feed)
        return dict(zip(outputs, results, strict=True))


class Eager(Adapter):
    """PyTorch and PaddlePaddle."""

    def run(self, op, inputs, attributes, outputs, subjects=()):
        tensors = {name: self.tensor(each, name in subjects) for name, each in inputs.items()}
        return tensors, self.call(self.package.op(op, host=self.host), op, tensors, attributes, outputs)

    def values(self, op, inputs, attributes, outputs):
        return {name: each.numpy() for name, each in self.run(op, inputs, attributes, outputs)[1].items()}

    def gradients(self, op, inputs, attributes, upstreams, subjects):
        tensors, results = self.run(op, inputs, attributes, list(upstreams), subjects)
        sum((results[name] * self.tensor(each, False)).sum() for name, each in upstreams.items()).backward()
        return {name: tensors[name].grad.numpy() for name in subjects}


class PyTorch(Eager):
    def __init__(self, host):
        super().__init__(host)
        self.torch, self.package = require("torch"), require("opdock.torch")

    def tensor(self, array, varies):
        return self.torch.tensor(array, requires_grad=varies)


class Paddle(Eager):
    def __init__(self, host):
        super().__init__(host)
        self.paddle, self.package = require("paddle"), require("opdock.paddle")

    def tensor(self, array, varies):
        return self.paddle.to_tensor(array, stop_gradient=not varies)


class Jax(Adapter):
    def __init__(self, host):
        super().__init__(host)
        self.jax, self.package = require("jax"), require("opdock.jax")

    def compiled(self, function, *arguments):
        from jax_settings import with_x64

        with with_x64(True):
            return {name: np.asarray(each) for name, each in self.jax.jit(function)(*arguments).items()}

    def values(self, op, inputs, attributes, outputs):
        function = self.package.op(op, host=self.host)
        return self.compiled(lambda given: self.call(function, op, given, attributes, outputs), inputs)

    def gradients(self, op, inputs, attributes, upstreams, subjects):
        function = self.package.op(op, host=self.host)

        def pull_back(varying):
            forward = self.jax.vjp(
                lambda each: self.call(function, op, inputs | each, attributes, list(upstreams)), varying
            )
            return forward[1](upstreams)[0]

        return self.compiled(pull_back, {name: inputs[name] for name in subjects})


ADAPTERS = [NumPy, PyTorch, Jax, Paddle, OnnxRuntime]
