"""Kernel files as people save and name them."""

import re
import subprocess

import numpy as np
import pytest
import tilec
from harness import run_tilec

KERNEL = """\
import cuda.tile as ct

@ct.kernel
def twice(x):
    tile = ct.load(x, (0,), (4,))
    if x.shape[0] > 0:
        ct.store(x, (0,), tile + tile)
"""
IMPORTS = {
    "import cuda.tile": "cuda.tile.",
    "import cuda.tile as other": "other.",
    "from cuda import tile as other": "other.",
    "from cuda.tile import kernel, load, store": "",
    "from cuda.tile import *": "",
    "import cuda.tile as first; other = first": "other.",
}
RESERVED = """new int template errno NULL stdin threadIdx blockDim grid stream check arguments
target scratch block tilec std size_t uint8_t half float4 dim3 exp min max select y1 main linux
M_PI EOF EAGAIN SIGINT INT_MAX cpu cuda cudaSuccess _Bool __x
größe 変数""".split()  # noqa: SIM905


def generate(folder, text, *options, name="k.py"):
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return run_tilec(folder / name, "-o", folder / "out", "--strict", *options)


def code(folder, text):
    done = generate(folder, text)
    assert done.returncode == 0, done.stderr
    files = ("k.h", "k_cpu.cpp", "k_cuda.cu")
    return [re.sub(r"(//.*?:\d+) .*", r"\1", (folder / "out" / name).read_text()) for name in files]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + KERNEL,
        KERNEL.replace("\n", "\r\n"),
        KERNEL.replace("\n", "\r"),
        KERNEL.replace("    ", "\t"),
        KERNEL.rstrip(),
        KERNEL.replace("(4,))", "(4,))  # größe ✓ */ \\"),
        *(
            KERNEL.replace("import cuda.tile as ct", line).replace("ct.", prefix)
            for line, prefix in IMPORTS.items()
        ),
    ],
    ids=["bom", "crlf", "cr", "tabs", "unended", "comment", *IMPORTS],
)
def test_same_code(tmp_path, text):
    assert code(tmp_path / "other", text) == code(tmp_path / "plain", KERNEL)


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_other_encodings_are_refused(tmp_path, encoding):
    done = generate(tmp_path, ("# größe\n" + KERNEL).encode(encoding))
    assert done.returncode == 1 and "is not UTF-8" in done.stderr


def reserved_kernels():
    """Each name as a parameter, as a variable and as a kernel."""
    lines = ["import cuda.tile as ct", "@ct.kernel", f"def parameters({', '.join(RESERVED)}):"]
    lines += [f"    ct.scatter({name}, 0, 1.0)" for name in RESERVED]
    lines += ["@ct.kernel", "def variables(x):"]
    for name in RESERVED:
        lines += [f"    {name} = ct.gather(x, 0) + 1", f"    ct.scatter(x, 0, {name})"]
    for name in (name for name in RESERVED if not name.isupper()):
        lines += ["@ct.kernel", f"def {name}(x): ct.scatter(x, 0, 1.0)"]
    return "\n".join(lines)


def check_headers(out, name):
    """They compile, in C and C++, after the headers that a host may have included."""
    before = [f"-include{header}.h" for header in ("errno", "limits", "math", "signal", "stdio")]
    for command in (["cc", "-xc", out / f"{name}.h"], ["c++", "-xc++", out / f"{name}.hpp"]):
        subprocess.run([*command, "-fsyntax-only", "-w", "-I", out, *before], check=True)


def test_reserved_names_on_the_cpu(tmp_path):
    done = generate(tmp_path, reserved_kernels(), "--target", "cpu")
    assert done.returncode == 0, done.stderr
    check_headers(tmp_path / "out", "k")
    x = np.zeros(1, np.float32)
    tilec.load(tmp_path / "out").variables(1, x)
    assert x[0] == len(RESERVED)


def files_named_after_macros(listing):
    """Every macro that the command lists, as a field, as a kernel and as a struct."""
    defined = subprocess.run(listing, capture_output=True, text=True, check=True).stdout
    names = sorted(set(re.findall(r"^#define ([A-Za-z]\w*)", defined, re.MULTILINE)) - {"assert"})
    fields = "".join(f" {name}: float\n" for name in names)
    texts = (
        f"@wp.struct\nclass S:\n{fields}@wp.kernel\ndef f(s: S): pass",
        "".join(f"@wp.kernel\ndef {name}(x: float): pass\n" for name in names),
        "".join(
            f"@wp.struct\nclass {name}:\n x: float\n@wp.kernel\ndef f{i}(s: {name}): pass\n"
            for i, name in enumerate(names)
        ),
    )
    return ["import warp as wp\n" + text for text in texts]


def test_every_macro_of_the_headers_as_a_field_a_struct_and_a_kernel(tmp_path):
    assert generate(tmp_path, KERNEL, "--target", "cpu").returncode == 0
    sources = ["-xc++", tmp_path / "out/k.hpp", tmp_path / "out/k_cpu.cpp"]
    for text in files_named_after_macros(["c++", "-dM", "-E", *sources]):
        done = generate(tmp_path, text, "--target", "cpu")
        assert done.returncode == 0, done.stderr
        subprocess.run(["c++", "-fsyntax-only", "-w", *sources], check=True)


@pytest.mark.parametrize("role", ["field", "kernel", "struct"])
def test_every_macro_of_cudas_headers(tmp_path, nvcc, role):
    options = ["--target", "cuda", "--arch", "80"]
    assert generate(tmp_path, KERNEL, *options).returncode == 0
    command = [nvcc, "-std=c++17", "-arch=sm_80", "-w", tmp_path / "out/k_cuda.cu"]
    texts = files_named_after_macros([*command, "-E", "-Xcompiler", "-dM"])
    done = generate(tmp_path, texts[["field", "kernel", "struct"].index(role)], *options)
    assert done.returncode == 0, done.stderr
    subprocess.run([*command, "--cuda"], cwd=tmp_path, check=True)


def test_reserved_names_in_cuda(tmp_path, nvcc):
    done = generate(tmp_path, reserved_kernels(), "--target", "cuda", "--arch", "80")
    assert done.returncode == 0, done.stderr
    command = [nvcc, "-std=c++17", "-arch=sm_80", "--cuda", "k_cuda.cu"]
    subprocess.run(command, cwd=tmp_path / "out", check=True)


@pytest.mark.parametrize(
    ("file", "name"),
    [("math.py", "math_"), ("select.py", "select"), ('2 d-${x}#"*.py', "_2_d___x____")],
)
def test_file_names(tmp_path, file, name):
    assert generate(tmp_path, KERNEL, "--target", "cpu", name=file).returncode == 0
    check_headers(tmp_path / "out", name)


def test_text_stays_text(tmp_path):
    text = '%s %n */ ??/ \\ " ${x} ✓\n#error'
    source = KERNEL + f"    print({text!r})  # */ ??/\n    ct.assert_(False, {text!r})  # \\\n"
    assert generate(tmp_path, source, "--target", "cpu").returncode == 0
    with pytest.raises(tilec.LaunchError, match=re.escape(text)):
        tilec.load(tmp_path / "out").twice(1, np.zeros(4, np.float32))


def test_depfile_escapes_its_paths(tmp_path):
    folder = tmp_path / "a $b #c"
    generate(folder, KERNEL, "--depfile", tmp_path / "k.d")
    (tmp_path / "Makefile").write_text("include k.d\n%.json:\n\ttrue\n")
    question = ["make", "--question", "-C", tmp_path]
    assert subprocess.run(question).returncode == 0
    (folder / "k.py").unlink()
    assert subprocess.run(question).returncode == 1
