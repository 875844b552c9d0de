"""The stored format of docs/recordings.md, written here from that page."""

import struct
import zlib

import numpy as np
import pytest
import tilec

BAD_FILE = 6


def record(kind, *numbers, pattern=b""):
    body = struct.pack(f"<{len(numbers)}Q", *numbers) + pattern
    return struct.pack("<IQ", kind, len(body)) + body


def file_of(size, layout, records, version=1):
    checked = struct.pack("<QQQ", 40 + len(records), size, layout) + records
    return b"\x89tilec\r\n" + struct.pack("<II", version, zlib.crc32(checked)) + checked


@pytest.fixture
def recorded(project):
    return (project / "robot/step.state").read_bytes()


@pytest.fixture
def outcome(robot, tmp_path):
    """The state that a file gives, or why it is refused, which must then leave the state alone."""

    def load(contents):
        (tmp_path / "given.state").write_bytes(contents)
        state = robot.step_state()
        before = np.array(state)
        try:
            state.load(tmp_path / "given.state")
        except tilec.LaunchError as error:
            assert error.status == BAD_FILE and (np.asarray(state) == before).all()
            return str(error).partition("given.state ")[2]
        return state

    return load


def test_version_1(recorded, outcome):
    size, layout = struct.unpack_from("<QQ", recorded, 24)
    records = record(1, 4, 8, pattern=struct.pack("<f", 1.5)) + record(2**31 + 7, 1, 2, 3)
    state = outcome(file_of(size, layout, records + record(2, 16, 4, 24, 2**64 - 1)))
    assert state.x[0].tolist() == [0, 1.5, 1.5] and not state.table.any()
    assert np.asarray(state)[16:32].view(np.uint64).tolist() == [state.x.ctypes.data + 4, 0]


def test_each_fault_is_named(recorded, outcome):
    size, layout = struct.unpack_from("<QQ", recorded, 24)
    assert outcome(b"#!/bin/sh\n" * 9) == "is no state file"
    assert outcome(recorded + b"\0") == "is corrupt"
    assert outcome(file_of(size, layout + 1, b"")) == "belongs to another recording"
    assert outcome(file_of(2**62, layout, b"")) == "belongs to another recording"
    assert outcome(file_of(size, layout, b"", version=2)) == "needs a newer release of tilec"
    assert outcome(file_of(size, layout, record(3))) == "needs a newer release of tilec"
    for records in [
        record(1, 0, 4),
        record(1, 0, 3, pattern=b"ab"),
        record(1, size, 1, pattern=b"a"),
        record(1, 8, 2**64 - 4, pattern=b"a"),
        record(1, 0, 4, pattern=b"a") + record(1, 3, 1, pattern=b"a"),
        record(2, size - 7, 0),
        record(2, 0, size + 1),
        record(2, 0, 0, 4, 0),
        record(2, 0),
        record(1, 0, 1, pattern=b"a")[:-1],
    ]:
        assert outcome(file_of(size, layout, records)) == "is corrupt"


def test_cut_or_changed_file_is_refused(recorded, outcome):
    rng = np.random.default_rng(3)
    for place in [*range(64), *rng.integers(64, len(recorded), 16), len(recorded) - 1]:
        assert outcome(recorded[:place]) == "is cut off"
        changed = bytearray(recorded)
        changed[place] ^= int(rng.integers(1, 256))
        assert isinstance(outcome(changed), str)


def test_failed_save_has_a_status_and_leaves_nothing(robot, tmp_path):
    for path in (tmp_path, tmp_path / "missing/saved.state"):
        with pytest.raises(tilec.LaunchError) as caught:
            robot.step_state().save(path)
        assert caught.value.status == BAD_FILE
    assert not list(tmp_path.iterdir())
