"""The disk cache may save time, and must never cost more than that."""

import hashlib
import os
import stat
import sys

import pytest

from rarefy.runtime import disk_cache, host, jit

KEY = "ab" * 32
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="uses the means of POSIX")

# Prints how many modules it had to compile.
JOB = """
    from unittest import mock
    from rarefy.runtime import jit

    with mock.patch.object(jit, "_compiled", wraps=jit._compiled) as compiler:
        assert rf.compute("s = x[i] * x[i]", x=np.arange(100)) == 328350
    print(compiler.call_count)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RAREFY_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_second_process_compiles_nothing_and_damage_is_rebuilt(run, folder):
    compiled = int(run(JOB))
    assert 0 < compiled < len(list(folder.iterdir()))
    assert int(run(JOB)) == 0
    for path in folder.iterdir():
        path.write_bytes(path.read_bytes()[:-200] + bytes(range(200)))
    assert int(run(JOB)) == compiled
    assert int(run(JOB)) == 0


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"?", lambda d: d + b"0"],
    ids=["emptied", "cut short", "changed", "extended"],
)
def test_a_damaged_entry_is_not_read(folder, damage):
    disk_cache.write(KEY, b"code")
    assert disk_cache.read(KEY) == b"code"
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert disk_cache.read(KEY) is None


def test_an_entry_under_another_name_is_not_read(folder):
    disk_cache.write(KEY, b"code")
    (path,) = folder.iterdir()
    path.rename(path.with_stem("cd" * 32))
    assert disk_cache.read("cd" * 32) is None


@posix_only
def test_only_the_owner_has_access(folder):
    mask = os.umask(0)
    try:
        disk_cache.write(KEY, b"code")
    finally:
        os.umask(mask)
    assert [stat.S_IMODE(p.stat().st_mode) for p in (folder, *folder.iterdir())] == [0o700, 0o600]


@posix_only
def test_code_that_someone_else_could_have_written_is_not_read(folder, monkeypatch):
    disk_cache.write(KEY, b"code")
    (path,) = folder.iterdir()
    path.chmod(0o666)
    assert disk_cache.read(KEY) is None
    path.chmod(0o600)
    monkeypatch.setattr(os, "geteuid", lambda: path.stat().st_uid + 1)
    assert disk_cache.read(KEY) is None


def test_the_size_is_bounded_and_other_files_are_left(folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "LIMIT", 20_000)
    monkeypatch.setattr(disk_cache, "_TRIM_EVERY", 128)
    folder.mkdir()
    (folder / "notes.txt").write_bytes(bytes(30_000))
    for n in range(600):
        disk_cache.write(hashlib.sha256(bytes(n)).hexdigest(), bytes(1000))
    assert 10 < len(list(folder.iterdir())) < 120
    assert (folder / "notes.txt").exists()


def test_the_key_covers_the_cpu_llvm_and_our_source(monkeypatch, tmp_path):
    (tmp_path / "jit.py").write_text("# a later release")
    cpu, keys = host.cpu(), {jit.fingerprint.__wrapped__()}
    changes = [
        (jit, "cpu", lambda: cpu._replace(features=cpu.features + ",-fma")),
        (jit, "cpu", lambda: cpu._replace(name="another")),
        (jit.llvm, "llvm_version_info", (99, 0, 0)),
        (jit.codegen, "__file__", str(tmp_path / "jit.py")),
    ]
    for change in changes:
        with monkeypatch.context() as patch:
            patch.setattr(*change)
            keys.add(jit.fingerprint.__wrapped__())
    assert len(keys) == len(changes) + 1


def test_a_change_to_the_code_generator_is_compiled_anew(run, folder):
    edit = """
    from rarefy.compiler.backends import llvm
    from rarefy.runtime import store
    llvm._METADATA.append("!{i32 7}")
    store._sources = lambda: b"as an edit of any of the compiler's files changes this"
    """
    assert int(run(JOB)) == int(run(edit + JOB)) > 0


def test_racing_processes_never_see_half_an_entry(start, finish, folder):
    script = f"""
    from rarefy.runtime import disk_cache
    print(flush=True), input()
    {JOB}
    for n in range(150):
        disk_cache.write("{KEY}", bytes([n]) * 200_000)
        code = disk_cache.read("{KEY}")
        # Windows does not open a file while it is being replaced.
        assert (sys.platform == "win32" and code is None) or len(set(code)) == 1
    """
    children = [start(script) for _ in range(2)]
    for child in children:
        child.stdout.readline()
    for child in children:
        print(file=child.stdin, flush=True)
    for child in children:
        finish(child)
    assert {len(path.stem) for path in folder.iterdir()} == {len(KEY)}


def test_a_folder_that_cannot_be_written_costs_only_time(run, folder):
    folder.write_text("Permissions do not bind root, but a file in the way does.")
    assert int(run(JOB, RAREFY_CACHE_DIR=folder / "below")) > 0


@posix_only
def test_a_full_disk_costs_only_time_and_leaves_no_draft(run, folder):
    full = """
    sys.dont_write_bytecode = True
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    """
    assert int(run(full + JOB)) > 0
    assert not list(folder.iterdir())
