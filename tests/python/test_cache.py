import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from tilec import cache


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEC_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TILEC_CACHE_MEGABYTES", "2.5")


def megabyte(name, hours_ago=0):
    path = cache.folder() / f"lib{name}-{'0' * 24}.so"
    cache.made_once(path, lambda target: target.write_bytes(bytes(2**20)))
    if hours_ago:
        os.utime(path, (time.time() - 3600 * hours_ago,) * 2)
    return path


def test_the_least_recently_used_go_first(tmp_path):
    paths = [megabyte(name, hours) for name, hours in zip("abcd", (4, 3, 2, 1), strict=True)]
    (tmp_path / "notes.txt").write_bytes(bytes(2**22))
    os.utime(tmp_path / "notes.txt", (0, 0))
    megabyte("a")
    cache.trim()
    assert [path.exists() for path in paths] == [True, False, False, True]
    assert (tmp_path / "notes.txt").exists()


def test_a_build_trims_but_spares_what_is_in_use(tmp_path):
    old, recent = megabyte("old", 1), [megabyte(name) for name in "abc"]
    os.utime(tmp_path / "trimmed", (0, 0))
    recent.append(megabyte("d"))
    assert not old.exists() and all(path.exists() for path in recent)


def test_threads_that_want_one_file_build_it_once(tmp_path):
    made = []

    def make(target):
        made.append(target)
        time.sleep(0.05)
        target.write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        paths = list(pool.map(lambda _: cache.made_once(tmp_path / "one", make), range(4)))
    assert len(made) == 1 and {path.read_text() for path in paths} == {"whole"}
