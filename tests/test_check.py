import json
import platform

import pytest
from conftest import BUILD, HARNESS, PLUGINS, ROOT, call, needs_harness, opdock, stretch_build, unsanitized

# A sanitizer's runtime is a library that no shipped plugin may need.
pytestmark = unsanitized


def check(file, *more, status):
    report = json.loads(opdock("check", file, "--json", *more, status=status).stdout)
    assert report["passed"] == (status == 0)
    return {each["name"]: f"{each['status']}: {each['message']}" for each in report["checks"]}


EXAMPLES = [f"examples/{name}.so" for name in ("focal_loss", "softmax", "unit_rows")]


@pytest.mark.parametrize("file", [f"plugins/{name}.so" for name in PLUGINS] + EXAMPLES)
def test_our_plugins_pass_and_nothing_is_skipped_but_hardware(file):
    findings = check(BUILD / file, status=0)
    assert sum(verdict.startswith("passed") for verdict in findings.values()) >= 19
    assert all(name.startswith(("cuda", "avx")) for name, verdict in findings.items() if verdict.startswith("skipped"))


@needs_harness
@pytest.mark.parametrize(("name", "most_lines"), [("focal_loss", 30), ("softmax", 50)])
def test_a_short_example_passes_on_the_cuda_harness(name, most_lines):
    assert (ROOT / f"examples/{name}.cpp").read_text().count("\n") <= most_lines
    done = call(HARNESS, "check", BUILD / f"harness/examples/{name}.so", "--timeout", "120")
    assert "cuda kernels" not in done.stdout and "second derivatives" in done.stdout


def test_what_fails_only_at_an_extreme_is_found():
    findings = check(BUILD / "test_plugins/overflowing.so", status=1)
    assert findings["overflows: kernels agree"].startswith("passed")
    for op, value, result in [
        ("overflows", "100", "Out[0] is inf, but its float64 gives 100, where X is 100; use a form"),
        ("cancels", "1e-10", "Out[0] is 0, but its float64 gives 1"),
        ("divides_by_zero", "0", "nan, but finite differences give 0"),
    ]:
        verdict = findings[f"{op}: extreme values"]
        assert verdict.startswith(f"failed: with {value} at every third element of X") and result in verdict


def test_a_batch_table_that_does_not_hold_is_found():
    findings = check(BUILD / "test_plugins/overflowing.so", status=1)
    assert findings["overflows: batch"].startswith("passed")
    assert "as a sum, Out" in findings["divides_by_zero: batch"]


def test_what_cannot_be_checked_is_skipped():
    findings = check(BUILD / "examples" / "relu.so", status=0)
    assert findings["relu: larger and empty inputs"].startswith("skipped")
    assert findings["relu: kernels agree"].startswith("skipped")


@pytest.mark.parametrize(
    ("plugin", "name", "advice"),
    [
        ("extra_export", "exports", "it also exports extra; link it with a version script"),
        ("missing_library", "libraries", "it needs libabsent_library.so; link that statically"),
        ("openmp", "libraries", "use the host's parallel_for"),
        ("unique_symbol", "unique symbols", "shared_state; link it with a version script"),
        ("static_tls", "static TLS", "build it without -ftls-model=initial-exec"),
        ("thread_local_destructor", "thread_local destructors", "use the workspace instead"),
        ("never_unloads", "unloading", "remove any -z nodelete"),
        ("crash_loading", "loading and consistent tables", "it crashed (Aborted) while loading"),
        ("unknown_gradient", "loading and consistent tables", 'its gradient op "nowhere" is not in the plugin'),
        ("twice_differentiated_port", "loading and consistent tables", '"X@GRAD@GRAD", which is no identifier'),
        ("null_second_derivative", "loading and consistent tables", "that stretch_grad offers: its op is NULL"),
        ("no_examples", "complete tables", "stretch_grad has no worked example with expected outputs; add one"),
        ("undocumented", "documentation", "write a doc for the plugin stretch, stretch, stretch.X"),
        ("wrong_answer", "stretch: examples", "Out[0] is 3, not 2; mend the kernel, or the example"),
        (
            "crash_in_kernel",
            "stretch_grad: examples",
            "it crashed (Segmentation fault) while running them on cpu float32",
        ),
        ("constant_shape", "stretch: shape inference", "give each output's as an axis of an input"),
        ("wrong_gradient", "stretch: gradients", "but finite differences give"),
        (
            "depends_on_threads",
            "stretch: equal bits",
            "as with one thread; keep no state, cut the work by its size alone",
        ),
        ("not_reentrant", "stretch: concurrent calls", "must be re-entrant"),
        ("reads_past_end", "stretch: memory", "it reaches past the end of X, which has 68 bytes"),
        ("reads_before_start", "stretch: memory", "it reaches before the start of X"),
        ("reads_when_empty", "stretch: memory", "past the end of X, which has 0 bytes"),
        ("overruns_workspace", "stretch: memory", "it writes outside the workspace"),
        ("reads_junk", "stretch: memory", "it reads what it has not written"),
        ("rounds_by_alignment", "stretch: memory", "follows their alignment, as the rounding of Eigen's vector loops"),
        ("changes_input", "stretch: memory", "it writes to its input X; inputs are read only"),
        ("leaves_unwritten", "stretch: memory", "it leaves Out[6] unwritten"),
        ("needs_alignment", "stretch: memory", "crashed (Aborted) while running on random inputs of size 3"),
        pytest.param(
            "kernels_disagree",
            "stretch: kernels agree",
            "on cpu avx2 float32, Out[0] is",
            marks=pytest.mark.skipif(platform.machine() != "x86_64", reason="needs AVX2"),
        ),
    ],
)
def test_each_check_fails_its_faulty_plugin(plugin, name, advice):
    verdict = check(stretch_build(plugin), status=1)[name]
    assert verdict.startswith("failed") and advice in verdict


def test_the_plugin_that_those_are_made_from_passes():
    assert "0 failed" in opdock("check", stretch_build("v1_0_times_2")).stdout


def test_a_hang_is_a_finding_and_the_later_checks_still_run():
    findings = check(stretch_build("hang_in_kernel"), "--timeout", "1", status=1)
    assert "it hung" in findings["stretch: examples"]
    assert findings["stretch: shape inference"].startswith("passed") and findings["unloading"].startswith("passed")


@pytest.mark.parametrize(
    ("new", "old", "status", "expected"),
    [
        (
            "v1_0_times_2",
            "v1_0_times_2",
            0,
            {"stretch: results": "passed: the same bits", "stretch: speed": "times as fast"},
        ),
        (
            "v1_1_times_3",
            "v1_0_times_2",
            0,
            {"version number": "1.1.0 may replace 1.0.0", "stretch: results": "Out[0] is 3, not 2"},
        ),
        ("v1_0_times_2", "v1_1_times_3", 1, {"version number": "make it 1.1.1"}),
        (
            "renamed_port",
            "v1_0_times_2",
            1,
            {"schema changes": "stretch.X is gone; stretch.Input is now required", "version number": "make it 2.0.0"},
        ),
        (
            "v2_0_renamed_port",
            "v1_0_times_2",
            0,
            {"schema changes": "noted: these would break", "version number": "runs beside 1.0.0"},
        ),
        ("impostor", "v1_0_times_2", 1, {"schema changes": "keep the name"}),
        ("v1_0_times_2", "null_entry", 1, {"the earlier version": "returned NULL"}),
    ],
)
def test_against_an_earlier_version(new, old, status, expected):
    findings = check(stretch_build(new), "--against", stretch_build(old), status=status)
    for name, text in expected.items():
        assert text in findings[name]


def test_a_file_that_is_no_library_is_an_error():
    assert "it is not an ELF shared library" in opdock("check", __file__, status=1).stderr


def test_an_op_stands_for_its_plugin_even_beside_a_folder_of_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rank_loss").mkdir()
    assert check("rank_loss", status=0)["rank_loss: examples"].startswith("passed")
    assert 'did you mean "rank_loss"?' in opdock("check", "rank_los", status=1).stderr
