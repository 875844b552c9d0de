import numpy as np
from harness import ROOT, TILEC, cdiv
from tilec.tuning import tune


def test_tune_runs_each_signature_that_builds_and_prints_the_best(monkeypatch, capsys, rng):
    monkeypatch.setenv("TILEC", TILEC)
    monkeypatch.setenv("TILEC_TARGET", "cpu")
    x, y, out = rng.standard_normal((3, 5000), np.float32)
    lines = [f"add = add(*[float32[:]] * 3, TILE={tile})" for tile in (64, 100, 1024)]
    source = ROOT / "samples/vector_add/vector_add.py"
    best = tune(source, lines, lambda constants: cdiv(len(x), constants["TILE"]), x, y, out)
    *report, last = capsys.readouterr().out.splitlines()
    times = {line.split(" us  ")[1]: float(line.split()[1]) for line in report if " us  " in line}
    assert list(times) == [lines[0], lines[2]]
    assert f"# refused: {lines[1]}" in report
    assert last == best
    assert times[best] == min(times.values())
    np.testing.assert_array_equal(out, x + y)
