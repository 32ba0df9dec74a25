"""Several ranks under a real mpiexec, on this machine alone."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).with_name("scenarios.py")
MPIEXEC = Path(sys.executable).with_name("mpiexec.hydra")
LOCAL = {"UCX_TLS": "self,sm", "FI_TCP_IFACE": "lo", "FI_SOCKETS_IFACE": "lo"}

pytestmark = pytest.mark.skipif(not MPIEXEC.exists(), reason="needs the mpich extra")


def launch(ranks, *arguments):
    options = ["-launcher", "fork", "-hosts", "127.0.0.1", "-n", ranks]
    command = [str(word) for word in (MPIEXEC, *options, sys.executable, *arguments)]
    env = {**os.environ, **LOCAL, "OMP_NUM_THREADS": "1", "MPIEXEC_TIMEOUT": "200"}
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=240)


@pytest.fixture(scope="module", params=[2, 3])
def outcomes(request, tmp_path_factory):
    """One job runs every scenario, as starting one takes longer than they do."""
    folder = tmp_path_factory.mktemp("ranks")
    job = launch(request.param, SCRIPT, request.config.getoption("--seed"), folder)
    assert job.returncode == 0, job.stderr
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(request.param)]


@pytest.mark.parametrize("name", list(runpy.run_path(str(SCRIPT))["SCENARIOS"]))
def test_on_every_rank(outcomes, name):
    for rank, found in enumerate(outcomes):
        assert found[name] == "passed", f"on rank {rank}: {found[name]}"


@pytest.mark.parametrize(
    ("failure", "told"),
    [
        ("raises", ["a fault on one rank", "rank 1 of 2 failed"]),
        ("exits", ["rank 1: has left the group"]),
        ("forgets", ["call init_process_group() first"]),
    ],
)
def test_a_failing_rank_ends_the_job(failure, told, seed, tmp_path):
    job = launch(2, SCRIPT, seed, tmp_path, failure)
    assert job.returncode != 0
    assert "timed out" not in (job.stdout + job.stderr).lower()
    for words in told:
        assert words in job.stderr


def test_the_example_learns():
    job = launch(2, SCRIPT.parents[3] / "examples" / "train_distributed.py")
    assert job.returncode == 0, job.stderr
    assert float(job.stdout.split()[-1]) > 0.95
