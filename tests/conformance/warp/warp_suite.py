"""Scores tilec on the kernel-language tests that come with the installed Warp, run unmodified."""

import argparse
import importlib.metadata
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
TILES = """
    view shared_memory reduce stack fused_ops solve_no_mathdx cholesky struct composite_row func_arg
    load matmul fft matmul_no_mathdx empty solve cholesky_no_mathdx fft_no_mathdx load_indexed
    load_vectorized load_assign load_extract matmul_strides atomic_bitwise mathdx sort
    low_precision_stack
"""
MATRICES = "linalg basics elementwise_ops constructors assign_copy lite"
OTHERS = """
    vec_scalar_ops spatial quat vec vec_constructors vec_lite vec_assign_copy quat_assign_copy
    spatial_assign_copy atomic arithmetic scalar_ops special_values bf16 atomic_cas
    constant_precision closest_point_edge_edge math fast_math operators bool noise rand
    atomic_bitwise fp16 print rounding codegen ref codegen_instancing struct conditional generics
    func_parameter_targets launch ctypes compile_consts static unpack lvalue fixedarray tuple enum
    iter tape composite_component_adjoint grad grad_customs lerp smoothstep intersect
    triangle_closest_point builtins_resolution
"""
# Files that later releases added, or moved tests into.
NEWER = """
    bit_count codegen_continue conditional_captures func_inline tile_construction tile_lu tile_ldlt
    tile_print
"""
# Of spatial structures, by their folders.
GEOMETRY = """
    bvh grouped_bvh hash_grid mesh mesh_query_aabb mesh_query_point mesh_query_ray volume
    volume_write
"""
SPATIAL = {**dict.fromkeys(GEOMETRY.split(), "geometry."), "texture": "cuda."}
FILES = ["tile", *(f"tile_{name}" for name in TILES.split())]
FILES += ["mat", *(f"mat_{name}" for name in MATRICES.split()), *OTHERS.split(), *NEWER.split()]


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    files = list(filter(is_installed, FILES))
    parser.add_argument("files", nargs="*", default=files, help="such as `tile_view`; default: all")
    parser.add_argument("--spatial", action="store_true", help="those of spatial structures")
    parser.add_argument("-j", "--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--results", type=Path, help="keep the logs here; resumes an earlier run")
    parser.add_argument("--by-name", action="store_true", help="let tilec read each module itself")
    options = parser.parse_args()
    options.files = [*SPATIAL] if options.spatial else options.files
    return options


def module_of(name):
    if "." in name:
        return "warp.tests.{}.test_{}".format(*name.split("."))
    folder = {"tile": "tile.", "mat": "matrix."}.get(name.split("_")[0], SPATIAL.get(name, ""))
    return f"warp.tests.{folder}test_{name}"


def is_installed(name):
    package = importlib.metadata.distribution("warp-lang")
    return package.locate_file(module_of(name).replace(".", "/") + ".py").exists()


def fetched(config, version):
    """The folder with a release: TILEC_WARP_1_7 or the like, or one that pip fills once."""
    given = os.getenv("TILEC_WARP_{}_{}".format(*version.split(".")))
    folder = Path(given or config.cache.mkdir(f"warp-{version}"))
    if not (folder / f"warp_lang-{version}.dist-info").exists():
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
        subprocess.run([*command, "--target", folder, f"warp-lang=={version}"], check=True)
    return folder


def environment_for_tilec(settings):
    defaults = {"TILEC": str(ROOT / "build/bin/tilec"), "TILEC_CXXFLAGS": "-O0"}
    environment = defaults | os.environ | settings
    paths = [str(ROOT / "python"), str(HERE.parent), environment.get("PYTHONPATH")]
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    return environment


def run_module(module, log, settings=None):
    """Starts the worker again after a crash, and gives the last word on each test."""
    command = [sys.executable, "-m", "tilec", "--target", "cpu", str(HERE / "worker.py")]
    command += [module, str(log)]
    environment = environment_for_tilec(settings or {})
    log.touch()
    while True:
        before = log.stat().st_size
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode == 0:
            break
        assert log.stat().st_size > before, f"cannot run {module}:\n{done.stderr[-3000:]}"
    return {case["test"]: case for case in map(json.loads, log.read_text().splitlines())}


def read_expected_failures():
    lines = (HERE / "expected_failures.txt").read_text().splitlines()
    return {line.split()[0] for line in lines if line and not line.startswith("#")}


def report(cases):
    """Prints the scores, and says whether every failure is an expected one."""
    expected = read_expected_failures()
    counted = {name: case for name, case in cases.items() if case["outcome"] != "skipped"}
    counted = {name: case for name, case in counted.items() if case["launches"]}
    failed = {name for name, case in counted.items() if case["outcome"] == "failed"}
    for name in sorted(failed - expected):
        print(f"FAILED {name}: {' '.join(counted[name]['reason'].split())[-300:]}")
    for name in sorted(expected & counted.keys() - failed):
        print(f"PASSED, though listed as an expected failure: {name}")
    for adjoint in (False, True):
        for prefix in ("", "tile"):
            names = {
                n for n, c in counted.items() if c["adjoint"] == adjoint and n.startswith(prefix)
            }
            passed = len(names - failed)
            print(
                f"{prefix or 'all'} tests {'with' if adjoint else 'without'} an adjoint launch: "
                f"{passed} of {len(names)} pass ({100 * passed / max(len(names), 1):.1f}%)"
            )
    for key, remark in (
        ("refusal", "expect an error, and get one in tilec's words"),
        ("as_gpu", "do so only by the branch that they have for a GPU's lanes"),
    ):
        count = sum(case.get(key, False) for name, case in counted.items() if name not in failed)
        print(f"{count} of those that pass {remark}")
    print(f"{len(cases) - len(counted)} more tests launch nothing, or skip themselves")
    return not failed - expected


def main():
    options = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        results = (options.results or Path(scratch)).resolve()
        results.mkdir(parents=True, exist_ok=True)
        settings = {"TILEC_BY_NAME": "1"} if options.by_name else {}
        logs = pool.map(
            lambda name: run_module(module_of(name), results / f"{name}.jsonl", settings),
            options.files,
        )
        cases = {
            f"{name}::{test}": case
            for name, log in zip(options.files, logs, strict=True)
            for test, case in log.items()
        }
    sys.exit(0 if report(cases) else 1)


if __name__ == "__main__":
    main()
