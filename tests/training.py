import json

from conftest import CONFIGS, opdock, write_json

RECIPES = CONFIGS / "train"
SAMPLES = {file.stem: file for file in sorted((RECIPES / "data").iterdir())}


def edited(name, folder, **settings):
    config = json.loads((RECIPES / f"{name}.json").read_text())
    config["train"] |= settings
    return write_json(folder / f"{name}.json", config)


def csv_tagger(folder):
    return edited("ner", folder, data={"format": "csv", "group": "sentence"})


def train_words(config, model, *more, **splits):
    config = RECIPES / f"{config}.json" if isinstance(config, str) else config
    splits = splits or {"train": SAMPLES[config.stem]}
    return ["train", config, *(f"--data={split}={file}" for split, file in splits.items()), "--output", model, *more]


def train(config, model, *more, **splits):
    return json.loads(opdock(*train_words(config, model, "--json", *more, **splits)).stdout)


def refusal(config, model, *more, **splits):
    return opdock(*train_words(config, model, *more, **splits), status=1).stderr


def saved(file, content):
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file
