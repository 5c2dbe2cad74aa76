"""The devices that both PyTorch and this build of opdock can use. OPDOCK_REQUIRE_GPU forbids leaving the GPU out."""

import os

import opdock
import pytest
import torch
from places import ROOT


def why_no_gpu():
    if not torch.cuda.is_available():
        return "PyTorch has no GPU"
    try:
        opdock.load(ROOT / "configs" / "huber_loss.json", device="cuda")
    except opdock.Error as error:
        return str(error)
    return ""


WHY_NO_GPU = why_no_gpu()
assert not (WHY_NO_GPU and os.environ.get("OPDOCK_REQUIRE_GPU")), WHY_NO_GPU
DEVICES = ["cpu"] if WHY_NO_GPU else ["cpu", "cuda"]
needs_gpu = pytest.mark.skipif(bool(WHY_NO_GPU), reason=WHY_NO_GPU)
