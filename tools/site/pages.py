"""MkDocs hooks, which add the pages that are not in docs/: the README, the references, and each linked source file."""

import os
import re
import textwrap
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
MOVED = {ROOT / "README.md": "index.md", ROOT / "CONTRIBUTING.md": "contributing.md"}
MODULES = ["opdock", *(f"opdock.{name}" for name in ("torch", "jax", "onnx", "paddle", "sklearn"))]
HEADERS = [ROOT / "host/include/opdock/opdock.h", ROOT / "plugin_api/include/opdock/plugin.h"]
HEADERS += sorted((ROOT / "plugin_api/include/opdock/ext").iterdir())
LINK = re.compile(r"(?<=\]\()(?!https?:|#)[^)#\s]+")
CODE = re.compile(r"(```.*?```)", re.DOTALL)


def page_for(path: Path) -> str:
    if path in MOVED or path.is_relative_to(DOCS):
        return MOVED.get(path) or path.relative_to(DOCS).as_posix()
    return f"source/{path.relative_to(ROOT).as_posix().replace('/', '-').lstrip('.')}.md"


def relinked(file: Path) -> tuple[str, set[Path]]:
    """Its text with each link leading to a page, and the paths that those links named."""
    named = set()

    def new_link(link: re.Match[str]) -> str:
        named.add(path := Path(os.path.normpath(file.parent / link[0])))
        return page_for(path)

    parts = CODE.split(file.read_text())
    parts[::2] = [LINK.sub(new_link, prose) for prose in parts[::2]]
    return "".join(parts), named


def listing(path: Path) -> str:
    """A file's text, or that of each text file in a folder."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    page = f"---\nsearch:\n  exclude: true\n---\n# {path.relative_to(ROOT)}\n"
    for file in (each for each in files if each.is_file() and each.suffix not in (".safetensors", ".pyc")):
        heading = f"\n## {file.relative_to(path)}\n" if path.is_dir() else ""
        page += f"{heading}\n`````{file.suffix[1:]}\n{file.read_text()}\n`````\n"
    return page


def header_reference(header: Path) -> str:
    """The header's first comment becomes prose, and each of its ruled comments a heading."""
    opening, _, rest = header.read_text().removeprefix("/*").partition("*/")
    prose = textwrap.dedent(re.sub(r"(?m)^ \*", "", opening)).replace(":\n   - ", ":\n\n   - ").replace("\n   ", "\n")
    code = re.sub(r"#ifdef __cplusplus\n.*\n#endif\n|#ifndef .*\n#define .*\n|#endif.*\n$", "", rest)
    first, *parts = re.split(r"/\* ---- (.*?) -+ \*/", code)
    page = f"## opdock/{header.as_posix().rpartition('opdock/')[2]}\n\n{prose}\n\n```c\n{first.strip()}\n```\n"
    for title, part in zip(parts[::2], parts[1::2], strict=True):
        page += f"\n### {title}\n\n```c\n{part.strip()}\n```\n"
    return page


def on_files(files: Any, config: Any) -> Any:
    pages = {
        "python-reference.md": "# Python reference\n\n" + "".join(f"::: {module}\n\n" for module in MODULES),
        "c-reference.md": "# C reference\n\n" + "\n".join(map(header_reference, HEADERS)),
    }
    for file in [*MOVED, *DOCS.glob("*.md")]:
        pages[page_for(file)], named = relinked(file)
        pages |= {page_for(path): listing(path) for path in named if page_for(path).startswith("source/")}
    for name, text in pages.items():
        if plain := files.get_file_from_path(name):
            files.remove(plain)
        files.append(File.generated(config, name, content=text))
    return files
