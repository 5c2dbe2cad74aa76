"""Fine-tunes a Hugging Face encoder with a CRF on CoNLL files, saves it, loads it again, and prints entities.

    pip install accelerate torch transformers
    python examples/finetune_tagger.py train.conll test.conll --output tagger

Only a word's first subword has a label. The CRF leaves the others out, and joins their neighbours.
To use the saved model:

    tagger, tokenizer = Tagger.from_pretrained("tagger"), AutoTokenizer.from_pretrained("tagger")
    find_entities(tagger, tokenizer, [["The", "ferry", "leaves", "Oslo"]])
"""

import argparse
from pathlib import Path
from typing import Any

import torch
from conll import Sentence, as_bio, read_conll, span_scores
from opdock.torch import CRF, Span, tag_constraints
from torch import Tensor
from transformers import (
    AutoModel,
    AutoTokenizer,
    BertPreTrainedModel,
    DataCollatorForTokenClassification,
    Trainer,
    TrainingArguments,
    set_seed,
)
from transformers.modeling_outputs import TokenClassifierOutput

LEFT_OUT = -100
HEAD_RATE = 20  # The new layers learn this many times as fast as the encoder.


class Tagger(BertPreTrainedModel):
    """For another family of encoders, derive from its own PreTrainedModel, and name `bert` as that does."""

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.bert = AutoModel.from_config(config, add_pooling_layer=False)
        self.dropout = torch.nn.Dropout(config.hidden_dropout_prob)
        self.classifier = torch.nn.Linear(config.hidden_size, config.num_labels)
        self.tag_names: dict[int, str] = config.id2label
        self.crf = CRF(config.num_labels, batch_first=True, constraints=tag_constraints(self.tag_names))
        self.post_init()  # type: ignore[no-untyped-call]

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
    ) -> TokenClassifierOutput:
        hidden = self.bert(input_ids, attention_mask=attention_mask, token_type_ids=token_type_ids).last_hidden_state
        emissions = self.classifier(self.dropout(hidden))
        return TokenClassifierOutput(loss=None if labels is None else self.loss_of(emissions, labels), logits=emissions)

    def loss_of(self, emissions: Tensor, labels: Tensor) -> Any:
        return -self.crf(emissions, labels, reduction="token_mean")

    def spans_in(self, emissions: Tensor, is_first_subword: Tensor) -> list[list[Span]]:
        return self.crf.spans(emissions, self.tag_names, is_first_subword)


def first_subwords(word_ids: list[int | None]) -> dict[int, int]:
    """Each word's first position. A word that was cut off has none, nor has one that the tokenizer drops."""
    return dict(sorted({word: at for at, word in reversed(list(enumerate(word_ids))) if word is not None}.items()))


def encode(tokenizer: Any, sentence: Sentence, label2id: dict[str, int]) -> dict[str, list[int]]:
    encoded = tokenizer(sentence.words, is_split_into_words=True, truncation=True)
    starts = first_subwords(encoded.word_ids())
    labels = [LEFT_OUT] * len(encoded["input_ids"])
    for at, tag in zip(starts.values(), as_bio([sentence.tags[word] for word in starts]), strict=True):
        labels[at] = label2id[tag]
    return {**encoded, "labels": labels}


def encode_words(tokenizer: Any, sentences: list[list[str]]) -> tuple[Any, list[dict[int, int]], Tensor]:
    """The padded batch, each word's first position, and a mask of those."""
    encoded = tokenizer(sentences, is_split_into_words=True, padding=True, truncation=True, return_tensors="pt")
    starts = [first_subwords(encoded.word_ids(row)) for row in range(len(sentences))]
    is_first_subword = torch.zeros_like(encoded["input_ids"], dtype=torch.bool)
    for row, start in enumerate(starts):
        is_first_subword[row, list(start.values())] = True
    return encoded, starts, is_first_subword


@torch.no_grad()
def find_entities(model: Tagger, tokenizer: Any, sentences: list[list[str]]) -> list[list[Span]]:
    """Each entity's start and end count words."""
    encoded, starts, is_first_subword = encode_words(tokenizer, sentences)
    emissions = model.train(False)(**encoded.to(model.device)).logits
    return [
        [span._replace(start=words[span.start], end=words[span.end - 1] + 1) for span in spans]
        for words, spans in zip(
            map(list, starts), model.spans_in(emissions, is_first_subword.to(model.device)), strict=True
        )
    ]


def find_all_entities(model: Tagger, tokenizer: Any, sentences: list[Sentence]) -> list[list[Span]]:
    batches = ([sentence.words for sentence in sentences[first : first + 32]] for first in range(0, len(sentences), 32))
    return [spans for batch in batches for spans in find_entities(model, tokenizer, batch)]


def train(kind: type[Tagger], tokenizer: Any, sentences: list[Sentence], given: argparse.Namespace) -> Any:
    set_seed(given.seed)
    types = sorted({tag[2:] for sentence in sentences for tag in sentence.tags if tag != "O"})
    names = ["O", *(f"{letter}-{each}" for each in types for letter in "BI")]
    label2id = {name: number for number, name in enumerate(names)}
    # The checkpoint has no classifier and no CRF, so both start afresh.
    model = kind.from_pretrained(given.encoder, id2label=dict(enumerate(names)), label2id=label2id)
    head = [parameter for name, parameter in model.named_parameters() if not name.startswith(model.base_model_prefix)]
    groups = [{"params": model.base_model.parameters()}, {"params": head, "lr": HEAD_RATE * given.learning_rate}]
    settings = TrainingArguments(
        str(given.output),
        num_train_epochs=given.epochs,
        per_device_train_batch_size=16,
        warmup_steps=0.1,
        train_sampling_strategy="group_by_length",
        save_strategy="no",
        dataloader_pin_memory=torch.cuda.is_available(),
        seed=given.seed,
    )
    trainer = Trainer(
        model,
        settings,
        DataCollatorForTokenClassification(tokenizer),
        [encode(tokenizer, sentence, label2id) for sentence in sentences],
        optimizers=(torch.optim.AdamW(groups, given.learning_rate, fused=True), None),
    )
    trainer.train()
    return trainer


def parse_arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2", help="a BERT's name or folder")
    parser.add_argument("--output", type=Path, default=Path("tagger"))
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--learning-rate", type=float, default=1e-4)
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def main() -> None:
    given = parse_arguments(__doc__)
    tokenizer = AutoTokenizer.from_pretrained(given.encoder)
    train(Tagger, tokenizer, read_conll(given.train), given).model.save_pretrained(given.output)
    tokenizer.save_pretrained(given.output)

    test = read_conll(given.test)
    found = find_all_entities(Tagger.from_pretrained(given.output), AutoTokenizer.from_pretrained(given.output), test)
    for sentence, spans in [pair for pair in zip(test, found, strict=True) if pair[1]][:5]:
        print(
            *(
                f"{' '.join(sentence.words[span.start : span.end])} ({span.type}, {span.probability:.2f})"
                for span in spans
            ),
            sep="; ",
        )
    for least in (0, 0.5, 0.9):
        kept = [{span[:3] for span in spans if span.probability >= least} for spans in found]
        precision, recall, f1 = span_scores([sentence.tags for sentence in test], kept)
        print(
            f"with a probability of at least {least}: precision {precision:.3f}, recall {recall:.3f}, span F1 {f1:.3f}"
        )


if __name__ == "__main__":
    main()
