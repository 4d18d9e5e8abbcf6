"""A file appears whole, on the disk, and with nothing left beside it."""

import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from polar_trainer.runtime.files import atomic_write


def test_the_bytes_are_flushed_before_the_older_file_goes(tmp_path, monkeypatch):
    (file := tmp_path / "a").write_text("older")
    file.chmod(0o600)
    flushed = []
    monkeypatch.setattr(os, "fsync", lambda fd: flushed.append((os.fstat(fd), file.read_text())))
    with atomic_write(file) as temporary:
        temporary.write_text("newer")
    assert [(status.st_ino, content) for status, content in flushed] == [
        (file.stat().st_ino, "older"),
        (tmp_path.stat().st_ino, "newer"),
    ]
    assert file.stat().st_mode & 0o777 == 0o600


def test_a_killed_writers_file_is_cleared_and_a_living_ones_is_not(tmp_path):
    (ended := subprocess.Popen([sys.executable, "-c", ""])).wait()
    for writer in ended.pid, os.getppid():
        (tmp_path / f".a[1].csv.{writer}.partial").touch()
    with atomic_write(tmp_path / "a[1].csv") as temporary:
        temporary.touch()
    left = {file.name for file in tmp_path.iterdir()}
    assert left == {"a[1].csv", f".a[1].csv.{os.getppid()}.partial"}


@pytest.mark.parametrize(
    "error",
    [OSError(errno.ENOSPC, "No space"), Exception("I/O error: No space left (os error 28)")],
)
def test_a_full_disks_message_names_the_file_that_was_being_written(error, tmp_path):
    with (
        pytest.raises(OSError, match="inner could not be written, because its disk is full"),
        atomic_write(tmp_path / "outer"),
        atomic_write(tmp_path / "inner"),
    ):
        raise error
    assert not [*tmp_path.iterdir()]


def test_two_threads_may_write_one_file_at_once(tmp_path):
    def write_whole():
        with atomic_write(tmp_path / "a") as temporary:
            temporary.write_text("first")

    with atomic_write(tmp_path / "a") as temporary, ThreadPoolExecutor() as other:
        temporary.write_text("last")
        other.submit(write_whole).result()
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a": "last"}
