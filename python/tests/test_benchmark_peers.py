import pytest
import torch
from places import ROOT
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class DevicesSeen(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.types = set()

    def __torch_dispatch__(self, op, types, arguments=(), keywords=None):
        self.types |= {each.device.type for each in tree_leaves(arguments) if torch.is_tensor(each) and each.dim()}
        return op(*arguments, **(keywords or {}))


@pytest.mark.filterwarnings("ignore:.*meta parameter")
def test_a_graph_could_capture_pytorch_crf(monkeypatch):
    """The meta device stands in for a GPU under capture: to read a value from it is an error."""
    monkeypatch.syspath_prepend(ROOT / "bench")
    from crf_peers import pytorch_crf_step
    from workloads import WORKLOADS

    step = pytorch_crf_step(WORKLOADS["ner"].small().tensors(), "meta")
    with DevicesSeen() as seen:
        step()
    assert seen.types == {"meta"}
