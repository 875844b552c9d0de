"""add_tile_kernels() and the output folder, in the builds that people have."""

import re
import shutil
import subprocess

import pytest
from harness import ROOT, TILEC
from projects import HOST, RULES, Project, run


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles", "Ninja Multi-Config"])
def test_rebuilds_when_it_must_and_only_then(tmp_path, found, generator):
    project = Project(tmp_path).configure(found, generator=generator)
    assert project.output() == "11"
    project.write("unrelated.py", "")
    assert not re.search("Compiling|Building|Linking", project.build())
    project.write("settings.py", "STEP = 1  # the same code")
    assert set(re.findall("Compiling|Building|Linking", project.build())) == {"Compiling"}
    project.write("settings.py", "STEP = 5")
    assert project.output() == "15"
    assert not re.search("Compiling|Building|Linking", project.build())


def test_an_edit_to_one_of_many_kernels_recompiles_its_part(tmp_path, found):
    """The edit adds a line, which moves all the kernels after it."""

    def source(first):
        kernel = "@wp.kernel\ndef add_{}(x: wp.array(dtype=int)):\n    x[0] += {}\n"
        kernels = "".join(kernel.format(i, i or first) for i in range(23))
        launches = "".join(f"    wp.launch(add_{i}, 1, [x])\n" for i in (0, 20))
        signature = "# tilec: both = both(x=wp.array(dtype=int))"
        return f"import warp as wp\n{kernels}def both(x):\n{launches}{signature}\n"

    main = """#include <cstdio>
        #include "first.hpp"
        int main() {
          int x[1] = {};
          first::both(tilec::cpu, tilec::view(x, {1}));
          first::add_22(tilec::cpu, {1}, tilec::view(x, {1}));
          std::printf("%d", *x);
        }"""
    rules = "add_tile_kernels(first SOURCES many.py TARGETS cpu)\n" + RULES.split("\n", 1)[1]
    project = Project(tmp_path, rules, files={"many.py": source("100"), "main.cpp": main})
    assert project.configure(found).output() == "142"
    assert len(list(project.binary.glob("first.tilec/first_cpu*.cpp"))) == 3
    project.write("many.py", source("100").replace("\n", "\n\n", 1))
    assert set(re.findall("Compiling|Building|Linking", project.build())) == {"Compiling"}
    project.write("many.py", source("100").replace("+= 1\n", "+= 1\n    x[0] *= 2\n"))
    assert project.build().count("Building") == 1
    project.write("many.py", source("200"))
    assert project.output() == "242"


def test_two_libraries_one_inside_a_shared_one(tmp_path, found):
    rules = """
        add_tile_kernels(other-one SOURCES kernel.py SIGNATURES other.sig TARGETS cpu CHECKED)
        add_library(plugin SHARED plugin.cpp)
        target_link_libraries(plugin PRIVATE other-one)
        target_link_libraries(app PRIVATE plugin)
    """
    files = {
        "other.sig": "more = bump(x=int32[:], TILE=8, STEP=100)",
        "plugin.cpp": '#include "other_one.hpp"\n'
        "void more(int* x) { other_one::more(tilec::cpu, {1}, tilec::view(x, {3})); }",
        "main.cpp": "void more(int*);\n" + HOST.replace("std::printf", "more(x); std::printf"),
    }
    project = Project(tmp_path, RULES + rules, files=files)
    assert project.configure(found, "-DTILEC_CPU_DISPATCH=ON").output() == "111"


@pytest.mark.parametrize("target", ["math", "class", "M_E2", "tilec_own"])
def test_reserved_target_name(tmp_path, found, target):
    files = {"main.cpp": HOST.replace("first", f"{target}_")}
    project = Project(tmp_path, RULES.replace("first", target), files=files)
    assert project.configure(found).output() == "11"


def test_cuda_from_a_function_in_a_subfolder(tmp_path, found, nvcc):
    """The program also shows that CPU kernels run where there is no driver."""
    files = {
        "sub/CMakeLists.txt": "function(wrapper)\n"
        "add_tile_kernels(first SOURCES ../kernel.py DEFINES TILE=4)\n"
        "endfunction()\nwrapper()",
        "main.cpp": HOST + "auto* also_linked = first_bump_cuda;",
    }
    rules = "add_subdirectory(sub)\n" + RULES.split("\n", 1)[1]
    project = Project(tmp_path, rules, files=files)
    project.configure(found, "-DCMAKE_CUDA_ARCHITECTURES=86-real;89-virtual")
    assert project.output() == "11"
    assert not re.search("Compiling|Building|Linking", project.build())
    flags = re.findall(r",code=(\w+)", run("ninja", "-C", project.binary, "-t", "commands"))
    assert flags == ["sm_86", "compute_89"]


def test_a_host_tilec_serves_a_cross_build(tmp_path):
    project = Project(tmp_path, find=f'add_subdirectory("{ROOT}" tilec)')
    project.configure("-DCMAKE_SYSTEM_NAME=Linux", f"-DTILEC_EXECUTABLE={TILEC}")
    assert project.output() == "11"


@pytest.mark.skipif(
    not (shutil.which("aarch64-linux-gnu-g++") and shutil.which("qemu-aarch64")),
    reason="needs a cross-compiler and qemu-user",
)
def test_a_cross_build_for_aarch64(tmp_path, prefix):
    project = Project(tmp_path).configure(
        f"-Dtilec_DIR={prefix}/share/cmake/tilec",
        "-DCMAKE_SYSTEM_NAME=Linux",
        "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
        "-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++",
        "-DCMAKE_EXE_LINKER_FLAGS=-static",
        "-DTILEC_CPU_DISPATCH=ON",
    )
    project.build()
    assert run("qemu-aarch64", project.binary / "app") == "11"


@pytest.mark.parametrize("shared", ["OFF", pytest.param("ON", marks=pytest.mark.slow)])
def test_an_installed_library_serves_a_project_without_tilec(tmp_path, found, shared):
    rules = (
        RULES.splitlines()[0]
        + """
        install(TARGETS first EXPORT first)
        install(EXPORT first NAMESPACE theirs:: DESTINATION lib/cmake/first FILE firstConfig.cmake)
    """
    )
    maker = Project(tmp_path / "maker", rules).configure(found, f"-DBUILD_SHARED_LIBS={shared}")
    maker.build()
    run("cmake", "--install", maker.binary, "--prefix", tmp_path / "installed")
    shutil.rmtree(tmp_path / "maker")
    rules = "add_executable(app main.cpp)\ntarget_link_libraries(app PRIVATE theirs::first)"
    user = Project(tmp_path, rules, find="find_package(first REQUIRED)")
    assert user.configure(f"-DCMAKE_PREFIX_PATH={tmp_path}/installed").output() == "11"


def test_a_project_in_a_folder_with_a_semicolon(tmp_path, found):
    project = Project(tmp_path)
    project.source = project.source.rename(tmp_path / "a;b")
    assert project.configure(found).output() == "11"


def test_a_debug_build_of_an_awkwardly_named_output_folder(tmp_path, nvcc):
    """`;` and `[` are special in CMake's lists, and ptxas has no escape for a quote."""
    source = Project(tmp_path / 'a"b').source
    out = tmp_path / 'a;b"c[d'
    run(TILEC, source / "kernel.py", "-o", out, "--name", "first", "-D", "TILE=4", "-g")
    options = [
        "-DCMAKE_BUILD_TYPE=Debug",
        "-DCMAKE_CUDA_ARCHITECTURES=80-real",
        "-DTILEC_CPU_DISPATCH=OFF",
    ]
    run("cmake", "-S", out, "-B", tmp_path / "b", "-G", "Ninja", *options)
    run("cmake", "--build", tmp_path / "b")
    run("c++", source / "main.cpp", "-I", out, tmp_path / "b/libfirst.a", "-o", tmp_path / "app")
    assert run(tmp_path / "app") == "11"


def test_the_output_folder_builds_alone(tmp_path):
    source = Project(tmp_path).source
    out = tmp_path / "out [1]"
    run(TILEC, source / "kernel.py", "-o", out, "--name", "first", "-D", "TILE=4")
    options = ["-DBUILD_SHARED_LIBS=ON", "-DCMAKE_CUDA_COMPILER=OFF", "-DTILEC_CPU_DISPATCH=OFF"]
    run("cmake", "-S", out, "-B", out / "b", *options)
    run("cmake", "--build", out / "b")
    run("c++", source / "main.cpp", "-I", out, out / "b/libfirst.so", "-o", tmp_path / "app")
    assert run(tmp_path / "app", env={"LD_LIBRARY_PATH": out / "b"}) == "11"


@pytest.mark.parametrize(
    ("declaration", "shape"), [("float x", "{3}"), ("const int x", "{3}"), ("int x", "{3, 1}")]
)
def test_a_wrong_view_does_not_compile(tmp_path, declaration, shape):
    host = HOST.replace("int x", declaration).replace("{3}", shape)
    source = Project(tmp_path, files={"main.cpp": host}).source
    run(TILEC, source / "kernel.py", "-o", tmp_path, "--name", "first", "-D", "TILE=4")
    command = ["c++", "-fsyntax-only", "-I", tmp_path, source / "main.cpp"]
    assert b"no matching function" in subprocess.run(command, capture_output=True).stderr


@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
def test_a_debugger_stops_on_a_python_line(tmp_path, found):
    project = Project(tmp_path).configure(found, "-DCMAKE_BUILD_TYPE=Debug")
    project.build()
    script = ["-iex", "set debuginfod enabled off", "-ex", "break kernel.py:7", "-ex", "run"]
    session = run("gdb", "-batch", *script, project.binary / "app")
    assert re.search(r"Breakpoint 1.*kernel\.py:7\n7\s+ct\.store", session)
