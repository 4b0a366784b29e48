import errno
import os

import pytest

from edgegram.errors import UsageError
from edgegram.system import store
from edgegram.system.sizes import format_size, parse_size


def put(key, size=1000, last_used=None):
    path = store.cache_path("grammars", key)
    assert store.publish(path, lambda file: file.write(b"x" * size))
    if last_used is not None:
        os.utime(path, (last_used, last_used))
    return path


def test_a_reader_sees_the_old_file_until_the_new_one_is_whole(home):
    path = put("a", 3)

    def write(file):
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"xxx"

    assert store.publish(path, write)
    assert path.read_bytes() == b"new"


def test_a_full_disk_leaves_nothing(home):
    def write(file):
        file.write(b"part")
        raise OSError(errno.ENOSPC, "No space left on device")

    assert not store.publish(store.cache_path("grammars", "a"), write)
    assert store.info().total.files == 0


def test_an_unwritable_folder_is_not_an_error(home):
    home.write_text("a file where the folder should be")
    assert not store.publish(store.cache_path("grammars", "a"), lambda file: file.write(b"x"))
    assert store.info().total.files == 0


def test_the_cap_drops_what_was_used_longest_ago(home, monkeypatch):
    monkeypatch.setenv("EDGEGRAM_CACHE_SIZE", "3.5kB")
    machine_code = home / "cache" / "kernels" / "step.nbc"
    machine_code.parent.mkdir(parents=True)
    machine_code.write_bytes(b"x" * 9000)
    first, second, third = (put(str(age), last_used=age) for age in (1, 2, 3))
    store.touch(first)
    fourth = put("4")
    assert [path.exists() for path in (first, second, third, fourth)] == [True, False, True, True]
    assert machine_code.exists()


def test_a_file_over_the_cap_evicts_nothing(home, monkeypatch):
    monkeypatch.setenv("EDGEGRAM_CACHE_SIZE", "2000")
    small = put("small")
    assert not store.publish(store.cache_path("grammars", "big"), lambda f: f.write(b"x" * 3000))
    assert list(small.parent.iterdir()) == [small]


def test_only_abandoned_temporary_files_are_swept(home):
    abandoned, in_use = (put("a").with_name(f".{digit * 32}.tmp") for digit in "01")
    abandoned.touch()
    in_use.touch()
    os.utime(abandoned, (1, 1))
    put("b")
    assert (abandoned.exists(), in_use.exists()) == (False, True)


def test_info_and_clear_leave_other_files_alone(home, run):
    path = put("a", 2000)
    others = [path.with_name("notes.txt"), home / "models" / ("0" * 32)]
    for other in others:
        other.parent.mkdir(exist_ok=True)
        other.write_text("mine")
    assert "grammars  2 kB in 1 file\n" in run("cache", "info").stdout
    assert run("cache", "clear").returncode == 0
    assert not path.exists() and all(other.exists() for other in others)


def test_a_bad_cap_is_named(home, monkeypatch):
    monkeypatch.setenv("EDGEGRAM_CACHE_SIZE", "plenty")
    with pytest.raises(UsageError, match="EDGEGRAM_CACHE_SIZE"):
        store.info()


def test_sizes():
    texts = ["0", "500MB", " 1.5 g", "2GiB", "-1", "1e9", ""]
    assert list(map(parse_size, texts)) == [0, 5 * 10**8, 15 * 10**8, 2**31, None, None, None]
    assert list(map(format_size, [999, 999_999, 999_999_999])) == ["999 B", "1 MB", "1.0 GB"]
