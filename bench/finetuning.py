"""Trains the example's tagger with opdock's CRF, with pytorch-crf and with no CRF, and prints F1 and time."""

import sys
import time
from pathlib import Path
from typing import Any

import torch
import torchcrf
from opdock.torch import Span
from tables import Table
from torch import Tensor
from transformers import AutoTokenizer

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "examples"))
from conll import as_bio, entities, read_conll, span_scores
from finetune_tagger import LEFT_OUT, Tagger, find_all_entities, parse_arguments, train


def spans_of(model: Tagger, paths: list[list[int]]) -> list[list[Span]]:
    names = [as_bio([model.tag_names[tag] for tag in path]) for path in paths]
    return [[Span(*entity, 1) for entity in entities(tags)] for tags in names]


class WithoutCrf(Tagger):
    def __init__(self, config: Any) -> None:
        super().__init__(config)
        del self.crf

    def loss_of(self, emissions: Tensor, labels: Tensor) -> Any:
        return torch.nn.functional.cross_entropy(emissions.flatten(0, 1), labels.flatten())

    def spans_in(self, emissions: Tensor, is_first_subword: Tensor) -> list[list[Span]]:
        return spans_of(
            self, [row[kept].argmax(1).tolist() for row, kept in zip(emissions, is_first_subword, strict=True)]
        )


def without_holes(live: Tensor, *tensors: Tensor) -> list[Tensor]:
    """pytorch-crf needs each sequence's steps at its start, and at least one."""
    order = live.byte().argsort(dim=1, descending=True, stable=True)[:, : max(int(live.sum(1).max()), 1)]
    rows = torch.arange(len(live))[:, None]
    mask = live[rows, order]
    mask[:, 0] = True
    return [*(tensor[rows, order] for tensor in tensors), mask]


class WithPytorchCrf(Tagger):
    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.crf = torchcrf.CRF(config.num_labels, batch_first=True)

    def _init_weights(self, module: Any) -> None:
        if isinstance(module, torchcrf.CRF):
            module.reset_parameters()
        else:
            super()._init_weights(module)  # type: ignore[no-untyped-call]

    def loss_of(self, emissions: Tensor, labels: Tensor) -> Any:
        return -self.crf(*without_holes(labels != LEFT_OUT, emissions, labels.clamp(min=0)), reduction="token_mean")

    def spans_in(self, emissions: Tensor, is_first_subword: Tensor) -> list[list[Span]]:
        paths = self.crf.decode(*without_holes(is_first_subword, emissions))
        return spans_of(
            self, [path[:count] for path, count in zip(paths, is_first_subword.sum(1).tolist(), strict=True)]
        )


def main() -> None:
    given = parse_arguments(__doc__)
    tokenizer = AutoTokenizer.from_pretrained(given.encoder)
    sentences, test = read_conll(given.train), read_conll(given.test)
    table = Table(f"Fine-tuning {given.encoder}", ["Head", "Training, in s", "Tagging the test set, in s", "Span F1"])
    for name, kind in {"opdock's CRF": Tagger, "pytorch-crf": WithPytorchCrf, "No CRF": WithoutCrf}.items():
        trainer = train(kind, tokenizer, sentences, given)
        start = time.perf_counter()
        found = [{span[:3] for span in spans} for spans in find_all_entities(trainer.model, tokenizer, test)]
        tagging = time.perf_counter() - start
        f1 = span_scores([sentence.tags for sentence in test], found)[2]
        table.add(name, trainer.state.log_history[-1]["train_runtime"], tagging, f1)
    print(table.markdown())


if __name__ == "__main__":
    main()
