"""Prints the operators' page of the manual, from the schemas that the given opdock program describes."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

Schema = dict[str, Any]

HEADING = """# Operators

`make reference` writes this page from the plugins' schemas. `opdock describe OP` adds worked examples, and
[Semantics](semantics.md) has the rules for all ops. "Floats" are float32, float64, float16 and bfloat16.
"""
FLOATS = ["float32", "float64", "float16", "bfloat16"]
BOUNDS = ["above", "at_least", "below", "at_most"]


def ask(program: str, *words: str) -> Schema:
    answer: Schema = json.loads(subprocess.check_output([program, *words, "--json"]))
    return answer


def as_text(prose: str) -> str:
    return re.sub(r"([|*<])", r"\\\1", prose)


def row(name: str, kind: str, facts: list[str], doc: str) -> str:
    return f"| `{name}` | {kind} | {'; '.join(facts)} | {as_text(doc)} |"


def port_row(port: Schema, kind: str) -> str:
    dtypes = "floats" if port["dtypes"] == FLOATS else ", ".join(port["dtypes"])
    return row(port["name"], f"optional {kind}" if port["optional"] else kind, [dtypes], port["doc"])


def attribute_row(attribute: Schema) -> str:
    facts = [", ".join(attribute.get("choices", [attribute["type"]]))]
    facts += [f"{bound.replace('_', ' ')} {attribute[bound]:g}" for bound in BOUNDS if bound in attribute]
    if "default" in attribute:
        facts.append(f"default {attribute['default']}")
    return row(
        attribute["name"], "required attribute" if attribute["required"] else "attribute", facts, attribute["doc"]
    )


def section(program: str, op: Schema) -> Iterator[str]:
    yield f"### {op['name']}\n\n{as_text(op['doc'])}\n\n| Name | Kind | Type | Meaning |\n|---|---|---|---|"
    yield from (port_row(port, "input") for port in op["inputs"])
    yield from map(attribute_row, op["attributes"])
    yield from (port_row(port, "output") for port in op["outputs"])
    if op["gradient"]:
        names = [port["name"] for port in ask(program, "describe", op["gradient"])["outputs"]]
        yield f"\n`{op['gradient']}` gives {', '.join(f'`{name}`' for name in names if name.endswith('@GRAD'))}."
    yield ""


def page(program: str) -> Iterator[str]:
    yield HEADING
    for plugin in ask(program, "list")["plugins"]:
        yield f"## The plugin {plugin['name']} {plugin['version']}\n"
        ops = [ask(program, "describe", name) for name in plugin["ops"]]
        gradients = {op["gradient"] for op in ops}
        for op in ops:
            if op["name"] not in gradients:
                yield from section(program, op)


if __name__ == "__main__":
    print("\n".join(page(sys.argv[1])).rstrip())
