"""Small projects that use tilec as a stranger's would."""

import re
import subprocess

from harness import ROOT

KERNEL = """\
import cuda.tile as ct
from settings import STEP

# tilec: bump = bump(x=int32[:])
@ct.kernel
def bump(x, TILE: ct.Constant[int]):
    ct.store(x, (0,), ct.load(x, (0,), (TILE,)) + STEP)
"""
HOST = """\
#include <cstdio>
#include "first.hpp"
int main() {
  int x[3] = {0, 0, 10};
  first::bump(tilec::cpu, {1}, tilec::view(x, {3}));
  std::printf("%d", x[2]);
}
"""
RULES = """\
add_tile_kernels(first SOURCES kernel.py TARGETS cpu DEFINES TILE=4)
add_executable(app main.cpp)
target_link_libraries(app PRIVATE first)
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def follow(page, folder):
    """Saves the files of a page of the manual, runs its commands, and compares what they print."""
    text = (ROOT / "docs" / page).read_text()
    folder.mkdir(exist_ok=True)
    for name, content in re.findall(r"Save it as `(.*)`:\n\n```.*\n((?s:.*?))```", text):
        (folder / name).write_text(content)
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", text, re.MULTILINE)
    assert len(steps) >= 3
    for command, expected in steps:
        assert run(command, shell=True, cwd=folder) == expected


class Project:
    """Its program prints 11, unless `files` replace some of it."""

    def __init__(self, folder, rules=RULES, find="find_package(tilec 0.1 REQUIRED)", files=()):
        self.source = folder / "my project"
        self.binary = folder / "my build"
        lists = f"cmake_minimum_required(VERSION 3.22)\nproject(app CXX)\n{find}\n{rules}"
        plain = {"kernel.py": KERNEL, "settings.py": "STEP = 1", "main.cpp": HOST}
        for name, text in {**plain, "CMakeLists.txt": lists, **dict(files)}.items():
            self.write(name, text)

    def write(self, name, text):
        (self.source / name).parent.mkdir(parents=True, exist_ok=True)
        (self.source / name).write_text(text)

    def configure(self, *options, generator="Ninja"):
        quick = "-DTILEC_CPU_DISPATCH=OFF"
        run("cmake", "-S", self.source, "-B", self.binary, "-G", generator, quick, *options)
        return self

    def build(self):
        return run("cmake", "--build", self.binary, "--config", "Debug")

    def output(self):
        self.build()
        return run(next(self.binary.rglob("app")))
