"""A kernel may use any name that the generated code uses for itself."""

import keyword
import re

import numpy as np
from harness import ROOT, poisoned

GOLDEN = ROOT / "tests/golden/expected/scale"


def generated_names():
    code = "".join(path.read_text() for path in GOLDEN.glob("scale_c*"))
    names = set(re.findall(r"\b[A-Za-z]\w*", re.sub(r"(//|#).*", "", code)))
    return sorted(name for name in names if not keyword.iskeyword(name))


def test_names_of_the_generated_code(build, tmp_path):
    names = generated_names()
    lines = [
        "import cuda.tile as _ct",
        f"# tilec: scale = _scale(float32[:], float32[:], *[float32] * {len(names)})",
        "@_ct.kernel",
        f"def _scale(_x, _out, {', '.join(names)}):",
        f"    _row = _ct.load(_x, _ct.bid(0), 256) * ({' + '.join(names)})",
        f"    _ct.store(_out, 0, _row + _ct.max({' + '.join(['_row', *names])}))",
    ]
    (tmp_path / "names.py").write_text("\n".join(lines))
    x, out = np.arange(256, dtype=np.float32), poisoned(256, np.float32)
    build(tmp_path / "names.py").scale(1, x, out, *range(len(names)))
    total = sum(range(len(names)))
    np.testing.assert_array_equal(out, x * total + 256 * total)
