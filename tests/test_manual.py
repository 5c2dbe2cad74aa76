"""Runs what the manual shows. Its Python examples are in python/tests, where the package is installed."""

import contextlib
import json
import os
import re
import shlex
import shutil
import sys

import pytest
from conftest import BUILD, CONFIGS, PROGRAM, ROOT, call, opdock, unsanitized
from installing import application, build
from serving import Server
from training import SAMPLES, edited, train

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
# The tests run after these, or they take many minutes.
SETTING_UP = ("make ", "sudo apt ", "pip ", ".venv/bin/python bench/", "build/gpu-kit/")


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    """A line that starts with a space goes on with the command above it."""
    found = (command for block in blocks(page, "sh") for command in re.split("\n(?! )", block.strip()))
    return [command for command in found if not command.startswith(SETTING_UP)]


@unsanitized
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_its_commands_work(page, prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(prefix / "bin"), prepend=os.pathsep)
    if not any("--prefix)" in command for command in commands(page)):
        shutil.copytree(CONFIGS, "configs")
    (tmp_path / "build").symlink_to(BUILD)
    (tmp_path / "my_plugins").mkdir(0o755)
    with contextlib.ExitStack() as servers:
        for command in commands(page):
            if command.startswith("opdock serve"):
                words = shlex.split(command.replace("--port 8000", ""), comments=True)[2:]
                server = servers.enter_context(Server(tmp_path, words))
            elif command.startswith("curl"):
                asking = command.replace("localhost:8000", f"--noproxy '*' 127.0.0.1:{server.port}")
                assert json.loads(call("sh", "-c", asking).stdout)["outputs"]
            else:
                call("sh", "-c", command.replace("=DIR", f"={shlex.quote(str(prefix))}"))


def test_its_make_targets_exist():
    named = {target for page in PAGES for target in re.findall("(?:^|`)make ([a-z0-9-]+)", page.read_text(), re.M)}
    assert {"run", "test"} <= named <= set(re.findall("^([a-z0-9-]+):", (ROOT / "Makefile").read_text(), re.M))


@unsanitized
def test_its_cpp_works(prefix, tmp_path):
    lines = "".join(blocks(ROOT / "docs/embedding.md", "cpp") + blocks(ROOT / "docs/hot-loading.md", "cpp"))
    include, body = lines.split("\n", 1)
    source = f"{include}\n#include <iostream>\nint main() {{{body}std::cout << loss; }}"
    build(application(tmp_path / "app", source=source), tmp_path / "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert call(tmp_path / "out" / "app", cwd=ROOT).stdout == "3.4375"


@unsanitized
def test_its_adapter_needs_only_the_runtime(prefix, tmp_path):
    (lines,) = blocks(ROOT / "docs/embedding.md", r"c\+\+")
    includes, body = lines.split("\n\n", 1)
    source = f"{includes}\n#include <array>\n#include <iostream>\nint main() {{{body}std::cout << loss; }}"
    app = application(tmp_path / "app", source=source, library="opdock::runtime")
    build(app, tmp_path / "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert call(tmp_path / "out" / "app").stdout == "0.693147"


@unsanitized
def test_its_c_works(prefix, tmp_path):
    (tmp_path / "app.c").write_text(blocks(ROOT / "docs/c-api.md", "c")[0])
    (tmp_path / "installed").symlink_to(prefix)
    finding = os.environ | {"PKG_CONFIG_PATH": str(tmp_path / "installed/lib/pkgconfig")}
    call("sh", "-c", "cc app.c $(pkg-config --cflags --libs opdock)", cwd=tmp_path, env=finding)
    assert call(tmp_path / "a.out").stdout == "0.5 4.5\n"


def test_its_configs_work(tmp_path):
    (pipeline,) = blocks(ROOT / "docs/pipelines.md", "json")
    (tmp_path / "p.json").write_text(pipeline)
    assert (
        "prediction@GRAD" in opdock("run", tmp_path / "p.json", "--inputs", CONFIGS / "inputs/huber_loss.json").stdout
    )
    (settings,) = blocks(ROOT / "docs/training.md", "json")
    config = edited("wdbc", tmp_path, **json.loads(f"{{{settings}}}")["train"])
    assert train(config, tmp_path / "model", train=SAMPLES["wdbc"])["data"]["train"]["metrics"]["accuracy"] > 0.9


def test_the_operators_page_is_that_of_the_schemas():
    written = call(sys.executable, ROOT / "tools/reference.py", PROGRAM).stdout
    assert (ROOT / "docs/operators.md").read_text() == written, "run `make reference`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_links_lead_somewhere(page):
    prose = re.sub("```.*?```", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            assert anchor in re.findall("^#+-(.*)", target.read_text().lower().replace(" ", "-"), re.M)


def test_the_readme_lists_every_page():
    assert all(f"({page.relative_to(ROOT)})" in PAGES[0].read_text() for page in PAGES[1:])
