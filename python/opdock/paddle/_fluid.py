"""The functions of `paddle.fluid.layers`, with their arguments. `name` is taken and has no effect."""

from typing import Any

import paddle

from opdock.paddle._function import ops


def _layout(input: Any, param_attr: Any, length: Any, lod: Any) -> dict[str, Any]:
    if paddle.in_dynamic_mode() and not isinstance(param_attr, paddle.Tensor):
        raise TypeError(
            "in dynamic mode a function cannot own a parameter, so param_attr must be the transitions themselves, "
            "[tags + 2, tags]; or use the layer opdock.paddle.CRF"
        )
    if isinstance(lod, list | tuple) and len(lod) == 1 and isinstance(lod[0], list | tuple):
        lod = lod[0]  # As Fluid's `tensor.lod()` gives it.
    return {"Emission": input, "Transition": param_attr, "Length": length, "Offsets": lod}


def linear_chain_crf(input: Any, label: Any, param_attr: Any = None, length: Any = None, *, lod: Any = None) -> Any:
    """[sequences, 1]: the negative log-likelihoods. `param_attr` is the tensor of transitions.

    `input` is [sequences, steps, tags] with `length`, or else [rows, tags] with `lod`, which holds offsets such as
    [0, 3, 5].
    """
    return ops.linear_chain_crf(**_layout(input, param_attr, length, lod), Label=label)


def crf_decoding(input: Any, param_attr: Any, label: Any = None, length: Any = None, *, lod: Any = None) -> Any:
    """The best tags, or with `label`, 1 where they are right and 0 elsewhere. As in Fluid, padding is 0.

    It is [sequences, steps], or [rows, 1]. A sequence with no legal path has the tags -1.
    """
    with paddle.no_grad():
        path = ops.crf_decoding(**_layout(input, param_attr, length, lod))[0]
    is_live = paddle.ones_like(path, "bool")
    if length is not None:
        is_live = paddle.arange(path.shape[1]) < paddle.to_tensor(length, "int64").reshape([-1, 1])
    if label is not None:
        label = paddle.to_tensor(label, "int64")
        if label.shape not in (path.shape, [*path.shape, 1]):
            raise ValueError(f"label has shape {list(label.shape)}, but the input needs {list(path.shape)}")
        path = (path == label.reshape(path.shape)).astype("int64")
    path = path * is_live.astype("int64")
    return path.unsqueeze(1) if path.ndim == 1 else path


def rank_loss(label: Any, left: Any, right: Any, name: str | None = None) -> Any:
    """RankNet's loss on pairs. `label` is 1 where the left ranks higher, 0 for the right, and 0.5 for a tie."""
    return ops.rank_loss(label, left, right)


def huber_loss(input: Any, label: Any, delta: float) -> Any:
    return ops.huber_loss(input, label, delta=delta)


def log_loss(input: Any, label: Any, epsilon: float = 1e-4, name: str | None = None) -> Any:
    """The binary cross entropy of probabilities, with `epsilon` added inside each logarithm."""
    return ops.log_loss(input, label, epsilon=epsilon)


def label_smooth(
    label: Any, prior_dist: Any = None, epsilon: float = 0.1, dtype: Any = "float32", name: str | None = None
) -> Any:
    """As in Fluid, the result has the label's dtype, whatever `dtype` is."""
    return ops.label_smooth(label, prior_dist, epsilon=epsilon)
