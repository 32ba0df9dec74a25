import os

import pytest

import opgrad
from opgrad_runtime.arrays import blas_threads, threads
from opgrad_runtime.arrays.cpu_quota import cpu_quota

V1, V2 = "cgroup cgroup rw,cpu,cpuacct", "cgroup2 cgroup2 rw"


def v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("group", "root", "kind", "files", "cores"),
    [
        ("0::/", "/", V2, {"cpu.max": "150000 100000"}, 2),
        ("0::/", "/", V2, {"cpu.max": "max 100000"}, None),
        ("0::/a/b", "/", V2, {"a/cpu.max": "5000 10000", "a/b/cpu.max": "40000 10000"}, 1),
        ("0::/a/b", "/", V2, {"a/b/cpu.max": "30000 10000", "c/cpu.max": "1 10000"}, 3),
        ("3:cpu,cpuacct:/docker/a", "/docker/a", V1, v1(".", "400000"), 4),
        ("3:cpu,cpuacct:/a\n2:cpuset:/b", "/", V1, v1(".", "-1") | v1("a", "200000"), 2),
        ("3:cpu,cpuacct:/", "/", V1, v1(".", "-1"), None),
    ],
)
def test_the_quota_of_a_control_group(group, root, kind, files, cores, tmp_path):
    assert cpu_quota(str(tmp_path)) is None
    mounts = f"1 0 8:1 / / rw - ext4 /dev/a rw\n2 1 0:3 {root} {tmp_path} rw shared:4 - {kind}"
    for name, text in (files | {"cgroup": group, "mountinfo": mounts}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cpu_quota(str(tmp_path)) == cores


class Blas:
    count = 8

    def get_num_threads(self):
        return self.count

    def set_num_threads(self, count):
        self.count = count


@pytest.fixture
def blas(monkeypatch):
    """One library that is found twice, as when NumPy and SciPy reach it by two names."""
    library = Blas()
    for name in ("_loaded", "_libraries"):
        monkeypatch.setattr(blas_threads, name, lambda: [library, library])
    monkeypatch.setattr(blas_threads, "_ceiling", None)
    return library


@pytest.mark.parametrize(("quota", "expected"), [(None, 8), (3, 3), (20, 8)])
def test_the_default_count_keeps_to_the_quota(quota, expected, blas, monkeypatch):
    for name in ("OMP", "OPENBLAS", "MKL"):
        monkeypatch.delenv(f"{name}_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(threads, "cpu_quota", lambda: quota)
    assert threads._default_size() == blas.count == expected


@pytest.mark.parametrize(("before", "meanwhile"), [(8, None), (1, 8), (8, 4)])
def test_blas_gets_its_newest_count_back(before, meanwhile, blas):
    blas.count = before
    with blas_threads._one_thread():
        assert blas.count == 1
        blas.count = meanwhile or blas.count
    assert blas.count == (meanwhile or before)


def test_one_thread_that_is_asked_for_during_a_factorisation_stands(blas):
    with blas_threads._one_thread():
        opgrad.set_num_threads(1)
    assert blas.count == 1


def test_overlapping_factorisations_restore_the_count(blas):
    first, second = blas_threads._one_thread(), blas_threads._one_thread()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
    assert blas.count == 8


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_child_forked_during_a_factorisation_has_its_threads(blas):
    with blas_threads._one_thread():
        if not (child := os.fork()):
            os._exit(blas.count)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 8
