"""`opgrad run`: Python, with `import torch` meaning opgrad."""

import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def run(tmp_path):
    def run(source, *words):
        (tmp_path / "program.py").write_text(textwrap.dedent(source))
        command = [sys.executable, "-m", "opgrad_cli", "run", *words]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)

    return run


@pytest.mark.parametrize("start", [["program.py"], ["-m", "program"]])
def test_arguments_and_the_exit_status_pass_through(run, start):
    source = "import sys, torch; print(__name__, sys.argv[1:], torch.ones(1)); sys.exit(3)"
    done = run(source, *start, "-h", "--", "-m", "a b")
    assert done.stdout == "__main__ ['-h', '--', '-m', 'a b'] tensor([1.])\n"
    assert done.returncode == 3


def test_no_program_is_an_error(run):
    done = run("")
    assert done.returncode == 2
    assert "SCRIPT" in done.stderr


def test_torchs_modules_are_opgrads_own(run):
    source = """
        import importlib.metadata, importlib.util
        import torch.nn.functional as F, torch.backends.cudnn as cudnn
        from torch.nn.modules.linear import Linear
        from torch.utils.data import DataLoader
        import opgrad, torch

        assert F is opgrad.nn.functional and F.__name__ == "opgrad.nn.functional"
        assert cudnn is opgrad.backends.cudnn and Linear is opgrad.nn.Linear
        assert DataLoader is opgrad.utils.data.DataLoader and torch.Tensor is opgrad.Tensor
        assert torch.__name__ == "torch" and "2.8" < torch.__version__ < (2, 14)
        assert importlib.metadata.version("torch") == torch.__version__
        assert importlib.util.find_spec("torch.nothing") is None
        import torch.nn.nothing
    """
    assert run(source, "program.py").stderr.endswith("No module named 'torch.nn.nothing'\n")


def test_new_processes_get_opgrad_and_their_failure_is_raised(run):
    source = """
        import subprocess, sys, torch, torch.multiprocessing as mp

        def work(rank, x):
            print(type(torch.ones(1)).__module__[:6], x.sum().item(), flush=True)
            sys.exit(5)

        if __name__ == "__main__":
            subprocess.run([sys.executable, "-c", "import torch; print(torch.float32)"])
            mp.spawn(work, (torch.ones(2),))
    """
    done = run(source, "program.py")
    assert done.stdout == "opgrad.float32\nopgrad 2.0\n"
    assert "process 0 ended with exit code 5" in done.stderr
