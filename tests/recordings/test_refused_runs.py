"""What cannot be recorded correctly is an error at its line, and writes nothing."""

import json

import pytest
import tilec


@pytest.fixture(scope="module")
def folder(record):
    pytest.importorskip("warp")
    return record("refusals.py")


def test_each_is_refused_at_its_line(folder):
    results = json.loads((folder / "results.json").read_text())
    assert len(results) >= 19
    for name, (line, reason, message) in results.items():
        assert f"refusals.py:{line}: " in message and reason in message, name
    assert not list(folder.glob("refused/*"))


def test_accepted_read_keeps_its_path(folder, load):
    assert "# The host read a value here" in (folder / "accepted/step.py").read_text()
    library = load(folder / "accepted/step.py", "--target=cpu")
    state = library.step_state()
    state.x[:] = -1
    library.step(state)
    assert not state.x.any()


def test_recording_needs_the_hooks(tmp_path):
    with (
        pytest.raises(tilec.RecordingError, match="python -m tilec"),
        tilec.recording(tmp_path, "a"),
    ):
        pass
