"""Hugging Face builds a model on the meta device, and then fills in what its checkpoint holds."""

import pytest
import torch
import transformers
from opdock.torch import LabelSmooth
from test_module_state import EMISSIONS, constrained


class Tagger(transformers.BertPreTrainedModel):
    def __init__(self, config):
        super().__init__(config)
        self.bert = transformers.BertModel(config, add_pooling_layer=False)
        self.crf = constrained()
        self.smooth = LabelSmooth(0.5, torch.tensor([0.5, 0.25, 0.25], device="cpu"))
        self.post_init()


@pytest.fixture
def config():
    sizes = {"vocab_size": 8, "hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
    return transformers.BertConfig(intermediate_size=4, **sizes)


def test_from_pretrained_keeps_the_constraints_and_the_scores(config, tmp_path):
    saved = Tagger(config)
    saved.save_pretrained(tmp_path)
    again = Tagger.from_pretrained(tmp_path)
    assert again.crf.decode(EMISSIONS) == [[1, 2, 2]]
    torch.testing.assert_close(again.crf.state_dict(), saved.crf.state_dict(), rtol=0, atol=0)


def test_from_pretrained_starts_a_head_that_the_checkpoint_lacks(config, tmp_path, monkeypatch):
    transformers.BertModel(config).save_pretrained(tmp_path)
    monkeypatch.setattr(torch, "empty_like", lambda like, **options: torch.full_like(like, 7, **options))
    tagger = Tagger.from_pretrained(tmp_path)
    assert all(0 < parameter.abs().max() <= 0.1 for parameter in tagger.crf.parameters())
    assert tagger.smooth.prior.tolist() == [0.5, 0.25, 0.25]
