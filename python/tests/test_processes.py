import os

import torch
from opdock.torch import CRF, huber_loss
from torch import distributed, multiprocessing, nn
from torch.utils.data import DataLoader


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.crf = nn.Linear(6, 4), CRF(4, batch_first=True)

    def forward(self, features, tags):
        return -self.crf(self.layer(features), tags, reduction="mean")


def train(share=slice(None), wrap=lambda model: model):
    torch.manual_seed(0)
    model, features, tags = Tagger().double(), torch.randn(8, 7, 6, dtype=torch.float64), torch.randint(4, (8, 7))
    wrapped, optimiser = wrap(model), torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(5):
        optimiser.zero_grad()
        wrapped(features[share], tags[share]).backward()
        optimiser.step()
    return model.state_dict()


def train_half(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    torch.save(train(slice(rank, None, 2), nn.parallel.DistributedDataParallel), folder / f"{rank}.pt")
    distributed.destroy_process_group()


def test_two_processes_reach_the_weights_of_one(tmp_path):
    multiprocessing.spawn(train_half, [tmp_path], nprocs=2)
    for rank in range(2):
        torch.testing.assert_close(
            torch.load(tmp_path / f"{rank}.pt", weights_only=True), train(), rtol=1e-12, atol=1e-12
        )


def large_loss(values):
    return huber_loss(torch.full([1 << 18], values[0]), torch.zeros(1 << 18)).item()


def test_a_data_loaders_forked_workers_call_ops():
    assert large_loss([1.0]) == 0.5
    loader = DataLoader(
        [2.0, 3.0, 4.0], num_workers=2, collate_fn=large_loss, multiprocessing_context="fork", timeout=60
    )
    assert list(loader) == [1.5, 2.5, 3.5]
