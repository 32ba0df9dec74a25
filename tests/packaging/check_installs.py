"""Install opgrad in every supported way, outside the checkout, and do the main job with it.

    python tests/packaging/check_installs.py python3.11 python3.13

For each Python, a wheel, an sdist and the last commit's git URL go into clean environments, first
without `fast` and then with it. Last comes an editable install. It needs a package index.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
JOB = """
import sys, opgrad, my_ops
from importlib.resources import files

assert opgrad.__file__.startswith(sys.prefix) and my_ops.__file__.startswith(sys.prefix)
assert all(files(each).joinpath("py.typed").is_file() for each in ("opgrad", "my_ops"))
assert files("opgrad_ops").joinpath("__init__.pyi").is_file()
x = opgrad.full((300, 300), opgrad.e, requires_grad=True)
my_ops.lambertw(x).sigmoid().sum().backward()
slope = opgrad.e / (1 + opgrad.e) ** 2 / (2 * opgrad.e)
opgrad.testing.assert_close(x.grad, opgrad.full_like(x, slope))
assert bool(opgrad.compiled_kernels()) == (sys.argv[1] == "fast"), opgrad.compiled_kernels()
"""


class Environment:
    def __init__(self, python, folder):
        self.folder = folder
        subprocess.run([python, "-m", "venv", folder / "venv"], check=True)

    def run(self, program, *words):
        environ = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        environ["OPGRAD_CACHE_DIR"] = str(self.folder / "cache")
        command = [self.folder / "venv" / "bin" / program, *words]
        done = subprocess.run(command, cwd=self.folder, env=environ, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def install(self, *words):
        self.run("pip", "install", "--no-compile", *words)


def check_install(python, source, scratch):
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        environment = Environment(python, Path(folder))
        environment.install(source)
        environment.run("opgrad", "new", "work/my_ops")
        environment.run("opgrad", "check", "work/my_ops")
        environment.install("./work/my_ops")
        environment.run("python", "-c", JOB, "numpy")
        environment.install("opgrad[fast]")  # opgrad is there, so this adds only the extra
        environment.run("opgrad", "check", "work/my_ops")
        environment.run("python", "-c", JOB, "fast")


def check_editable(environment, copy):
    """An operator added to a checkout's YAML is known at once to users' formulas."""
    subprocess.run(["git", "clone", "-q", CHECKOUT, copy], check=True)
    environment.install("-e", copy)
    with (copy / "ops.yaml").open("a") as file:
        file.write(
            "\n  - op: added_later(Tensor x) -> Tensor\n    doc: Itself.\n    composite: x\n"
        )
    environment.run("opgrad", "new", "my_ops")
    with (environment.folder / "my_ops" / "ops.yaml").open("a") as file:
        file.write("\n  - op: user(Tensor x) -> Tensor\n    composite: added_later(x)\n")
    environment.run("opgrad", "gen", "my_ops")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="*", default=[sys.executable])
    pythons = parser.parse_args().pythons
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        builder = Environment(pythons[0], scratch)
        builder.install("build")
        builder.run("python", "-m", "build", "--outdir", "dist", CHECKOUT)
        sources = [file.as_uri() for file in sorted((scratch / "dist").iterdir())]
        for python in pythons:
            for source in (*sources, f"git+{CHECKOUT.as_uri()}"):
                check_install(python, source, scratch)
                print(f"ok: {source} on {python}, without and with `fast`", flush=True)
        check_editable(builder, scratch / "checkout")
        print("ok: the editable install reads the checkout's declarations")


if __name__ == "__main__":
    main()
