"""Links a C or C++ program of inputs/ with a library, and gives the numbers that it prints."""

import subprocess

import numpy as np
from tilec import build


def run_driver(project, tmp_path, source, library, folder, *options):
    compiler = ["cc", "-std=c99"] if source.endswith(".c") else ["c++", "-std=c++17"]
    flags = ["-Wall", "-Wextra", "-Werror", f"-I{folder}"]
    own = library._handle_of(min(library.manifest["targets"]))._name
    shared = [own, build.build_runtime(folder)]
    subprocess.run(
        [*compiler, *flags, *options, project / source, *shared], cwd=tmp_path, check=True
    )
    done = subprocess.run([tmp_path / "a.out"], cwd=tmp_path, capture_output=True, check=True)
    return np.array(done.stdout.split(), np.float32)
