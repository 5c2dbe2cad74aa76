"""How an op's schema reads as a Python function."""

import json
import keyword
import textwrap
from inspect import Parameter, Signature
from typing import Any

from opdock._native import Op

GRADIENT = "@GRAD"
OUTPUTS = "outputs"
"""The keyword that chooses among an op's outputs."""

_LIMITS = {"above": "above", "at_least": "at least", "below": "below", "at_most": "at most", "choices": "one of"}


class Schema:
    def __init__(self, op: Op) -> None:
        self.facts: dict[str, Any] = json.loads(op.json())
        self.name: str = self.facts["name"]
        self.version: str = self.facts["version"]
        self.title = f"{self.name} {self.version}"
        self.inputs: list[dict[str, Any]] = self.facts["inputs"]
        self.outputs: list[dict[str, Any]] = self.facts["outputs"]
        self.attributes: list[dict[str, Any]] = self.facts["attributes"]

        self.input_names: list[str] = [port["name"] for port in self.inputs]
        self.output_names: list[str] = [port["name"] for port in self.outputs]
        self.attribute_names: list[str] = [attribute["name"] for attribute in self.attributes]
        self.attribute_types: list[str] = [attribute["type"] for attribute in self.attributes]

        self.keywords: list[str] = []
        """For the inputs, and then the attributes."""
        for each in self.inputs + self.attributes:
            name = each["name"].replace(GRADIENT, "_grad")
            while keyword.iskeyword(name) or name in (OUTPUTS, *self.keywords):
                name += "_"
            self.keywords.append(name)

    def usual_outputs(self, so_far: list[str] | None) -> list[str]:
        """What a function returns by default. That never changes, though a later version may offer more outputs."""
        return so_far or [port["name"] for port in self.outputs if not port["intermediate"]]

    def output_positions(self, names: list[str]) -> list[int]:
        return [self.output_names.index(name) for name in names]

    def document(self, function: Any) -> None:
        """Makes a callable look like a function that was written for this op."""
        function.__name__ = self.name
        function.__doc__ = self.docstring()
        function.__signature__ = self.signature()
        function.version = self.version

    def signature(self) -> Signature:
        parameters = []
        kind: Any = Parameter.POSITIONAL_OR_KEYWORD
        after_optional = False
        for name, port in zip(self.keywords, self.inputs, strict=False):
            if after_optional and not port["optional"]:
                kind = Parameter.KEYWORD_ONLY
            after_optional |= port["optional"]
            parameters.append(Parameter(name, kind, default=None if port["optional"] else Parameter.empty))
        for name, attribute in zip(self.keywords[len(self.inputs) :], self.attributes, strict=True):
            default = Parameter.empty if attribute["required"] else attribute.get("default")
            parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default))
        return Signature([*parameters, Parameter(OUTPUTS, Parameter.KEYWORD_ONLY, default=None)])

    def docstring(self) -> str:
        kinds = [" or ".join(port["dtypes"]) for port in self.inputs]
        for attribute in self.attributes:
            limits = [f"{words} {attribute[key]}" for key, words in _LIMITS.items() if key in attribute]
            kinds.append(", ".join([attribute["type"], *limits]))
        arguments = zip(self.keywords, kinds, self.inputs + self.attributes, strict=True)
        lines = [textwrap.fill(self.facts["doc"], 100), "", "Args:"]
        lines += [_entry(f"{name} ({kind}): {each['doc']}") for name, kind, each in arguments]
        lines += [_entry(f"{OUTPUTS}: The names of the outputs to return. By default, all but the intermediates.")]
        lines += ["", "Returns:", _entry("One of these, or a tuple of several.")]
        for port in self.outputs:
            lines.append(_entry(f"{port['name']}{' (intermediate)' if port['intermediate'] else ''}: {port['doc']}"))
        return "\n".join(lines)


def _entry(text: str) -> str:
    return textwrap.fill(text, 100, initial_indent=" " * 4, subsequent_indent=" " * 8)
