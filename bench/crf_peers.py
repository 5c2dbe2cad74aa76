"""Other implementations of the CRF, each in its fastest form."""

import ctypes
import functools
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from timing import Tensors, Timing, median_milliseconds, torch_milliseconds


@functools.cache
def _crfsuite_library() -> ctypes.CDLL:
    from pycrfsuite import _pycrfsuite

    ctypes.CDLL(_pycrfsuite.__file__, ctypes.RTLD_GLOBAL)
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder, "loop.so")
        source = Path(__file__).with_name("crfsuite_loop.c")
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", built], check=True)
        library = ctypes.CDLL(str(built))
    library.open_context.restype = ctypes.c_void_p
    library.loss_and_marginals.restype = library.decode.restype = ctypes.c_double
    return library


def _crfsuite(routine: str, result: str, inputs: Tensors) -> Timing:
    """CRFsuite has no start or end scores, so they go into the emissions, before the clock starts."""
    library = _crfsuite_library()
    emission, transition = inputs["Emission"].astype(np.float64), inputs["Transition"].astype(np.float64)
    emission[:, 0] += transition[0]
    emission[:, -1] += transition[1]
    sequences, steps, tags = emission.shape
    labels = inputs["Label"].astype(np.int32)
    context = ctypes.c_void_p(library.open_context(tags, steps, transition[2:].ctypes))
    run = functools.partial(getattr(library, routine), context, sequences, emission.ctypes, labels.ctypes)
    timing = Timing(median_milliseconds(run), {result: np.array(run())})
    library.close_context(context)
    return timing


def crfsuite_loss(inputs: Tensors) -> Timing:
    return _crfsuite("loss_and_marginals", "LogLikelihood", inputs)


def crfsuite_decoding(inputs: Tensors) -> Timing:
    return _crfsuite("decode", "Score", inputs)


def jax_loss(inputs: Tensors, log_domain: bool = False, unroll: int = 1) -> Timing:
    import jax
    import jax.numpy as jnp

    def loss(emission: Any, transition: Any, labels: Any) -> Any:
        moves = transition[2:]
        weights = jnp.exp(moves - moves.max())

        def step(alpha: Any, scores: Any) -> tuple[Any, None]:
            if log_domain:
                return jax.nn.logsumexp(alpha[:, :, None] + moves, axis=1) + scores, None
            peak = jax.lax.stop_gradient(alpha.max(1, keepdims=True))
            product = jnp.dot(jnp.exp(alpha - peak), weights, precision="highest")
            return jnp.log(product) + peak + moves.max() + scores, None

        alpha, _ = jax.lax.scan(step, emission[:, 0] + transition[0], emission[:, 1:].swapaxes(0, 1), unroll=unroll)
        gold = jnp.take_along_axis(emission, labels[..., None], 2).sum() + moves[labels[:, :-1], labels[:, 1:]].sum()
        gold += transition[0][labels[:, 0]].sum() + transition[1][labels[:, -1]].sum()
        return jax.nn.logsumexp(alpha + transition[1], axis=1).sum() - gold

    compiled = jax.jit(jax.value_and_grad(loss, argnums=(0, 1)))
    arrays = [jnp.asarray(inputs[name]) for name in ("Emission", "Transition", "Label")]
    milliseconds = median_milliseconds(lambda: jax.block_until_ready(compiled(*arrays)))
    return Timing(milliseconds, {"LogLikelihood": np.asarray(compiled(*arrays)[0])})


def pytorch_crf_step(inputs: Tensors, device: str) -> Callable[[], Any]:
    """Loss and gradients, in a form that a graph can capture: nothing waits for the device, or is made on the CPU."""
    import torch
    import torchcrf

    # Compiled again without its assertions, since those on the mask read it back from the device.
    module: dict[str, Any] = {"__name__": "torchcrf"}
    exec(compile(Path(torchcrf.__file__).read_text(), torchcrf.__file__, "exec", optimize=1), module)
    emission, transition, labels = (torch.tensor(inputs[n], device=device) for n in ("Emission", "Transition", "Label"))
    crf = module["CRF"](emission.shape[-1]).to(device)
    names = ("start_transitions", "end_transitions", "transitions")
    crf.load_state_dict(dict(zip(names, (transition[0], transition[1], transition[2:]), strict=True)))
    emission, labels = emission.transpose(0, 1).contiguous().requires_grad_(), labels.T.contiguous()
    mask = torch.ones_like(labels, dtype=torch.bool)

    def run() -> Any:
        # Its forward() is these two calls, after checks that wait for the device and so cannot be captured.
        with torch.device(device):  # For its calls of torch.arange.
            loss = (crf._compute_normalizer(emission, mask) - crf._compute_score(emission, labels, mask)).sum()
        torch.autograd.grad(loss, [emission, *crf.parameters()])
        return loss.detach()

    return run


def pytorch_crf_loss(inputs: Tensors, device: str) -> Timing:
    """Eager on a CPU, and replayed as a graph on a GPU."""
    run = pytorch_crf_step(inputs, device)
    return Timing(torch_milliseconds(run, device, as_graph=True), {"LogLikelihood": run().cpu().numpy()})
