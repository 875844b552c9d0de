"""IR text reads back as it was printed, and the command looks inside the compiler with it."""

import re

import pytest
from harness import ROOT, run_tilec

INPUTS = ROOT / "tests/golden/inputs"
SOURCES = [INPUTS / name for name in ("scale.py", "product.py", "springs.py")]
PASSES = run_tilec("--emit", "passes").stdout.split()
SHARED = PASSES[: PASSES.index("split-plan") + 1]


def printed(*arguments):
    done = run_tilec(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def saved(folder, text):
    (folder / "k.ir").write_text(text)
    return folder / "k.ir"


def test_passes_have_distinct_names_and_follow_the_targets():
    assert len(set(PASSES)) == len(PASSES)
    cpu, cuda = (printed("--emit=passes", "--target", name).split() for name in ("cpu", "cuda"))
    assert cpu[: len(SHARED)] == cuda[: len(SHARED)] == SHARED
    assert cpu + cuda[len(SHARED) :] == PASSES


@pytest.mark.parametrize("name", PASSES)
def test_print_parse_print_is_a_fixed_point(tmp_path, name):
    text = printed(*SOURCES, "--emit", f"ir={name}")
    assert {"scale", "f16", "pull"} <= set(re.findall(r"^kernel (\w+)", text, re.M))
    assert printed(saved(tmp_path, text), "--emit", "ir") == text


def test_the_text_holds_all_that_the_shared_passes_need(tmp_path):
    text = printed(*SOURCES, "--emit", "ir=front-end")
    for name in SHARED:
        text = printed(saved(tmp_path, text), "--pass", name)
    assert text == printed(*SOURCES, "--emit", "ir")


@pytest.mark.parametrize("name", ["front-end", "differentiate", "simplify", "check-lanes"])
def test_text_compiles_to_the_same_code(tmp_path, name):
    def code(source, folder):
        printed(source, "-o", tmp_path / folder, "--name", "k")
        texts = [(tmp_path / folder / f).read_text() for f in ("k.h", "k_cpu.cpp", "k_cuda.cu")]
        return re.sub(r" *//.*\n|/\*(?s:.*?)\*/|[\w.]+:\d+", "", "".join(texts)).split()

    text = printed(SOURCES[2], "--emit", f"ir={name}")
    assert code(saved(tmp_path, text), "ir") == code(SOURCES[2], "python")


def test_awkward_names_numbers_and_strings(tmp_path):
    text = r"""record @"a b" [size=4, fields=([name="x", dtype=f32, extents=(1)])]
kernel "größe"(
  %"é": array<2, u8> [extents=(-1, 4), element=@"a b"],
  %"1": u64 [name="one"]
) [constants=([name="A", value], [name="B", value=-1e+300], [name="C", value="\x01"]), wrt=()] {
  %x = constant [-0.0] : f32
  %x.1 = constant [nan] : 2x3xbf16
  %0 = constant [-inf] : f64
  %1 = constant [18446744073709551615] : u64
  %2 = constant [-9223372036854775808] : i64
  print %x [text="\"%f\" // \\ \n"]
}
"""
    assert printed(saved(tmp_path, text), "--emit", "ir") == text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([SOURCES[0], "--emit", "ir=simplfy"], "did you mean `simplify`?"),
        ([SOURCES[0], "--emit", "ir=split-lanes", "--target", "cuda"], "there is no pass"),
        ([SOURCES[0], "--emit", "ptx"], "expected ir, ir=PASS or passes"),
        ([SOURCES[0], "--pass", "simplify"], "--pass takes .ir files"),
        (["k.ir", "--pass", "nothing"], "--emit passes lists them"),
        (["k.ir", SOURCES[0], "--emit", "ir"], "neither Python files"),
    ],
)
def test_usage_errors(arguments, message):
    done = run_tilec(*arguments)
    assert done.returncode == 2 and message in done.stderr


def test_a_pass_refuses_the_wrong_stage(tmp_path):
    late = saved(tmp_path, printed(SOURCES[2], "--emit", "ir=split-lanes"))
    for arguments in (["--pass", "simplify"], ["-o", tmp_path / "out"]):
        done = run_tilec(late, *arguments)
        assert done.returncode == 1 and "is at the stage Cpu, which is too late" in done.stderr
    early = saved(tmp_path, "kernel k(%x: f16) {\n  %y = neg %x : f16\n}\n")
    done = run_tilec(early, "--pass", "split-lanes")
    assert done.returncode == 1 and "k.ir:2:3: error: `neg` is not legal" in done.stderr
