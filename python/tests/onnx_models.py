"""Models of one node, made by hand."""

import numpy as np
import opdock.onnx
from frameworks import require

onnx, onnxruntime = require("onnx"), require("onnxruntime")


def one_node(op, inputs, outputs, shapes=None, **attributes):
    """`inputs` has an array or None for each port, and `outputs` a name or "" for each."""
    names = ["" if each is None else f"in{port}" for port, each in enumerate(inputs)]
    feed = {name: each for name, each in zip(names, inputs, strict=True) if name}
    declared = [
        onnx.helper.make_tensor_value_info(
            name, onnx.helper.np_dtype_to_tensor_dtype(each.dtype), (shapes or {}).get(name)
        )
        for name, each in feed.items()
    ]
    node = onnx.helper.make_node(op, names, outputs, domain=opdock.onnx.DOMAIN, **attributes)
    graph = onnx.helper.make_graph([node], op, declared, [onnx.ValueInfoProto(name=name) for name in outputs if name])
    versions = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid(opdock.onnx.DOMAIN, 1)]
    return onnx.helper.make_model(graph, ir_version=8, opset_imports=versions).SerializeToString(), feed


def session_of(model, options=None, provider="CPUExecutionProvider"):
    return onnxruntime.InferenceSession(model, options or opdock.onnx.session_options(), providers=[provider])


def run_node(op, inputs, outputs=("out",), **attributes):
    model, feed = one_node(op, [None if each is None else np.asarray(each) for each in inputs], outputs, **attributes)
    return session_of(model).run(None, feed)
