import json
import os
import platform

import numpy as np
import pytest
from conftest import BUILD, CONFIGS, HARNESS, PLUGINS, PROGRAM, call, needs_harness, opdock, stretch_build, unsanitized
from safetensors.numpy import load_file, save_file

HUBER = [CONFIGS / "huber_loss.json", "--inputs", CONFIGS / "inputs" / "huber_loss.json"]
EXAMPLES = sorted(file.name for file in CONFIGS.glob("*.json"))


def run_example(name, output, *more, launcher=(PROGRAM,)):
    call(*launcher, "run", CONFIGS / name, "--inputs", CONFIGS / "inputs" / name, "--output", output, *more)
    return load_file(output)


def assert_close(got, want):
    assert got.keys() == want.keys()
    for name, tensor in want.items():
        np.testing.assert_allclose(got[name], tensor, rtol=1e-5, atol=1e-6)


def test_run_prints_a_summary():
    assert opdock("run", *HUBER).stdout.split() == (
        [
            "loss",
            "float32",
            "[]",
            "2.0625",
            "prediction@GRAD",
            "float32",
            "[4,",
            "1]",
            "-0.125",
            "0.125",
            "-0.125",
            "-0.375",
        ]
    )


def test_every_op_has_a_pipeline():
    ops = {op for plugin in json.loads(opdock("list", "--json").stdout)["plugins"] for op in plugin["ops"]}
    used = {node["op"] for file in CONFIGS.rglob("*.json") for node in json.loads(file.read_text()).get("nodes", [])}
    assert used | {"sparse_linear"} == {op for op in ops if not op.endswith("_grad")}  # Training puts it in.


@needs_harness
@pytest.mark.parametrize("name", EXAMPLES)
def test_the_cuda_harness_gives_what_the_cpu_gives(name, tmp_path):
    assert_close(
        run_example(name, tmp_path / "a", "--device", "cuda", launcher=[HARNESS]), run_example(name, tmp_path / "b")
    )


@unsanitized
@pytest.mark.skipif(platform.machine() != "x86_64", reason="is about x86")
@pytest.mark.parametrize("name", EXAMPLES)
def test_runs_on_a_processor_without_avx(name, tmp_path):
    old = ["qemu-x86_64", "-cpu", "Nehalem", PROGRAM]
    assert_close(run_example(name, tmp_path / "a", launcher=old), run_example(name, tmp_path / "b"))


@unsanitized
@pytest.mark.parametrize("name", PLUGINS)
def test_a_plugin_exports_its_entry_alone_and_needs_only_the_system(name):
    file = BUILD / "plugins" / f"{name}.so"
    assert call("nm", "--dynamic", "--defined-only", "--just-symbols", file).stdout.split() == ["opdock_plugin_entry"]
    needed = [line.split()[1] for line in call("objdump", "-p", file).stdout.splitlines() if "NEEDED" in line]
    assert {library.split(".")[0].split("-")[0] for library in needed} <= {
        "libc",
        "libm",
        "libstdc++",
        "libgcc_s",
        "ld",
    }


def test_list_shows_plugins_and_why_files_were_skipped(tmp_path):
    (tmp_path / "junk.so").write_text("junk")
    listing = json.loads(opdock("list", "--json", "--plugins", tmp_path).stdout)
    assert [plugin["name"] for plugin in listing["plugins"]] == PLUGINS
    assert listing["skipped"] == [{"file": str(tmp_path / "junk.so"), "reason": "it is not an ELF shared library"}]
    assert "junk.so: it is not an ELF" in opdock("list", "--plugins", tmp_path).stdout
    assert "warning: skipped" in opdock("run", "--plugins", tmp_path, *HUBER).stderr


def test_describe():
    assert "NEGATIVE log-likelihood" in opdock("describe", "linear_chain_crf").stdout
    delta = json.loads(opdock("describe", "huber_loss", "--json").stdout)["attributes"][0]
    assert (delta["name"], delta["default"], delta["above"]) == ("delta", 1, 0)
    assert 'did you mean "huber_loss"' in opdock("describe", "Huber_Loss", status=1).stderr


def test_bench_reports_its_times():
    report = json.loads(opdock("bench", *HUBER, "--json", "--seconds", "0.01").stdout)
    assert 0 < report["min_us"] <= report["median_us"]
    assert report["counters"] == {}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_harness)])
@pytest.mark.parametrize("tags", [3, 35])
def test_bench_counts_the_sequences_that_each_method_solved(tmp_path, device, tags):
    emission = np.zeros((6, 2, tags), np.float32)
    emission[3:, 0, 0], emission[3:, 1, 1] = 500, 900  # Then the best path leads through a state that underflows.
    emission[5] *= 1000
    transition = np.zeros((tags + 2, tags), np.float32)
    transition[2, 1] = -1e9
    inputs = {"Emission": emission.reshape(-1, tags), "Transition": transition, "Offsets": np.arange(0, 13, 2)}
    save_file(inputs, tmp_path / "in.safetensors")
    words = ["bench", CONFIGS / "crf_marginals.json", "--inputs", tmp_path / "in.safetensors", "--seconds", "0.01"]
    words = [PROGRAM if device == "cpu" else HARNESS, *words, "--device", device]
    counts = {"scaled": 3, "extended_range": 2, "log_domain": 1}
    assert json.loads(call(*words, "--json").stdout)["counters"] == {"crf_marginals": counts}
    assert "crf_marginals counted 2 as extended_range" in call(*words).stdout


def test_every_command_has_an_example_in_its_help():
    commands = [
        line.split()[0] for line in opdock("--help").stdout.split("Subcommands:\n")[1].split("\n\n")[0].splitlines()
    ]
    assert "run" in commands
    for command in commands:
        assert f"Example:\n  opdock {command} " in opdock(command, "--help").stdout


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["runn"],
        ["run"],
        ["run", *HUBER, "--device", "gpu"],
        ["run", *HUBER, "--threads", "0"],
        ["run", *HUBER, "--input", "x"],
    ],
)
def test_wrong_usage_exits_with_2(words):
    done = opdock(*words, status=2)
    assert done.stderr and not done.stdout


def test_a_wrong_instruction_set_is_refused():
    assert "OPDOCK_ISA" in opdock("run", *HUBER, status=1, env=os.environ | {"OPDOCK_ISA": "sse9"}).stderr


def test_a_failure_leaves_the_earlier_output_and_nothing_else(tmp_path):
    data, output = tmp_path / "in.safetensors", tmp_path / "out.safetensors"
    output.write_text("earlier")
    save_file({"prediction": np.ones((9000, 1), np.float32), "target": np.ones((3, 1), np.float32)}, data)
    command = ["run", HUBER[0], "--inputs", data, "--output", output]
    message = opdock(*command, status=1).stderr
    assert "huber_loss.json: inputs.target" in message and str(data) in message
    assert output.read_text() == "earlier"
    assert sorted(tmp_path.iterdir()) == [data, output]


@pytest.mark.skipif("OPDOCK_DATA" not in os.environ, reason="needs the public data, in OPDOCK_DATA")
def test_the_conll_losses_are_crfsuites(tmp_path):
    scores = f"{os.environ['OPDOCK_DATA']}/conll2000/scores.safetensors"
    opdock("run", CONFIGS / "linear_chain_crf.json", "--inputs", scores, "--output", tmp_path / "out")
    np.testing.assert_allclose(
        load_file(tmp_path / "out")["loss"], load_file(scores)["crfsuite_loss"], rtol=1e-5, atol=1e-5
    )


@pytest.mark.skipif("OPDOCK_DATA" not in os.environ, reason="needs the public data, in OPDOCK_DATA")
def test_the_conll_paths_are_crfsuites(tmp_path):
    scores = f"{os.environ['OPDOCK_DATA']}/conll2000/scores.safetensors"
    opdock("run", CONFIGS / "crf_decoding.json", "--inputs", scores, "--output", tmp_path / "out")
    np.testing.assert_array_equal(load_file(tmp_path / "out")["path"], load_file(scores)["crfsuite_path"])


def test_a_flag_admits_a_plugin_that_everyone_can_write_to(tmp_path):
    plugin = tmp_path / "stretch.so"
    plugin.write_bytes(stretch_build("v1_0_times_2").read_bytes())
    plugin.chmod(0o666)
    words = ["describe", "stretch", "--plugins", tmp_path]
    assert "writable by every user" in opdock(*words, status=1).stderr
    assert "stretch" in opdock(*words, "--allow-world-writable-plugins").stdout


def test_list_says_which_copy_is_hidden(tmp_path):
    copy = tmp_path / "copy.so"
    copy.write_bytes((BUILD / "plugins" / "huber_loss.so").read_bytes())
    assert opdock("list", "--plugins", tmp_path).stdout.count(f"hidden by {copy}") == 1


def test_a_dash_is_no_output(tmp_path):
    assert "/dev/stdout" in opdock("run", *HUBER, "--output", "-", cwd=tmp_path, status=1).stderr
    assert not list(tmp_path.iterdir())


def test_an_output_never_replaces_an_input(tmp_path):
    inputs = tmp_path / "inputs.json"
    inputs.write_bytes(HUBER[2].read_bytes())
    assert "an input too" in opdock("run", HUBER[0], "--inputs", inputs, "--output", inputs, status=1).stderr
    assert inputs.read_bytes() == HUBER[2].read_bytes()
