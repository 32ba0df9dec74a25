"""A library's own Python modules, and the methods that libraries add to the one `Tensor`."""

import pickle
import subprocess

import pytest

import opgrad

POINTWISE = "- op: f(Tensor x) -> Tensor\n  family: pointwise\n"


@pytest.fixture
def with_files(library):
    def write(files, imports="k"):
        ops = POINTWISE + "  kernel: k.f(x)"
        folder = library(ops, "f: non_differentiable", f"imports: [{imports}]")
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        return folder

    return write


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"k.py": "\ndef f(x:"}, "k.py:2: not valid Python"),
        ({"k/__init__.py": "", "k/a.py": "return"}, "a.py:1: not valid Python"),
        ({"k.py": "\ny = 1 / 0"}, "k.py:2: ZeroDivisionError"),
        ({"k.py": "import not_installed"}, "k.py:1: ModuleNotFoundError"),
        ({"k.py": "from nearby import f", "nearby.py": ""}, "write `from . import nearby`"),
    ],
)
def test_a_broken_module_is_located(with_files, command, files, message):
    status, output = command("check", with_files(files))
    assert status == 1
    assert message in output


def test_a_missing_submodule_is_located(with_files, command):
    status, output = command("gen", with_files({"k/__init__.py": ""}, "k.utl"))
    assert status == 1
    assert "ops.yaml:2: there is no module `k.utl`" in output


def test_modules_that_a_kernel_imports_come_along(with_files):
    files = {"k/__init__.py": "from ..a import f", "a.py": "from .b import f"}
    mine = opgrad.load_ops(with_files(files | {"b.py": "def f(x): return x * 3"}))
    assert mine.f(opgrad.tensor(2.0)).item() == 6


def test_an_absolute_import_is_refused_in_the_librarys_own_folder(with_files, command, monkeypatch):
    folder = with_files({"k.py": "from nearby import f", "nearby.py": "f = abs"})
    monkeypatch.syspath_prepend(folder)
    assert "write `from . import nearby`" in command("gen", folder)[1]


def test_a_kernels_cache_is_neither_copied_nor_taken_for_an_edit(with_files):
    folder = with_files({"k/__init__.py": "f = abs", "k/__pycache__/f.nbi": "stale"})
    mine = opgrad.load_ops(folder)
    assert not list((folder / "generated").rglob("*.nbi"))
    cache = folder / "generated" / "mine" / "_source" / "k" / "__pycache__"
    cache.mkdir(exist_ok=True)
    (cache / "f.nbi").write_text("fresh")
    assert opgrad.load_ops(folder) is mine


def test_a_reference_takes_the_copied_module(library, command):
    ops = POINTWISE + "  kernel: x * 3\n  reference: slow.f(x)"
    folder = library(ops, "f: {partials: {x: 3}}", "imports: [slow]")
    (folder / "slow.py").write_text("def f(x): return x + x + x")
    status, output = command("check", folder, "--no-compiled")
    assert status == 0 and "reference" in output, output


def test_a_helper_does_not_write_to_a_shared_gradient(library):
    derivatives = "doubled(g): |\n  g *= 2\n  return g\nf: {backward: {x: doubled(grad)}}"
    mine = opgrad.load_ops(library(POINTWISE + "  kernel: x * 2", derivatives))
    x, y = (opgrad.ones(2, requires_grad=True) for _ in range(2))
    (y.exp().log() + mine.f(x)).backward(opgrad.ones(2))
    assert x.grad.tolist() == [2, 2]
    assert y.grad.tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("composite: x * math.cos(x)", "`math.cos` does not take tensors"),
        ("composite: scipy.special.j1(x)", "`scipy.special.j1` does not take tensors"),
        ("composite: np.cos(x)", "write `cos`, not `np.cos`"),
        ("composite: torch.sin(x)", "write `sin`, not `torch.sin`"),
        ("composite: x * 2\n  operators: [__neg__]", "tensors already have `__neg__`"),
    ],
)
def test_a_habit_from_elsewhere_gets_one_message(library, command, lines, cause):
    status, output = command("gen", library(f"{POINTWISE}  {lines}", "", "imports: [scipy]"))
    assert (status, output.count("ops.yaml:")) == (1, 1)
    assert cause in output


def test_another_librarys_results_have_their_names(library):
    ops = "- {op: 'both_ends(Tensor x) -> (Tensor head, Tensor tail)', composite: 'x[0], x[-1]',"
    opgrad.load_ops(library(f"{ops} variants: method}}", package="lender"))
    user = "- op: f(Tensor x) -> Tensor\n  composite: {}.tail"
    mine = opgrad.load_ops(library(user.format("lender.both_ends(x)"), top="imports: [lender]"))
    assert mine.f(opgrad.arange(3)).item() == 2
    with pytest.raises(opgrad.library.DeclarationError, match=r"by name, as `lender\.both_ends`"):
        opgrad.load_ops(library(user.format("x.both_ends()"), top="imports: [lender]"))


def test_named_results_can_be_sent_to_another_process():
    found = pickle.loads(pickle.dumps(opgrad.tensor([1.0, 3.0]).max(0)))
    assert (found.values.item(), found.indices.item()) == (3, 1)


def test_a_broken_process_is_blamed_and_not_the_kernel(library, command):
    folder = library(POINTWISE + "  kernel: x * 2\n  process: abz(result)", "f: {partials: {x: 2}}")
    assert "ops.yaml:7: f: the call raises NameError" in command("check", folder)[1]


def test_endless_recursion_names_its_operator_once(library):
    mine = opgrad.load_ops(library(POINTWISE + "  composite: f(x)"))
    with pytest.raises(RecursionError) as caught:
        mine.f(opgrad.ones(1))
    assert str(caught.value).count("f: ") == 1


def scaling(factor):
    return f"""
    - {{op: scaled(Tensor x) -> Tensor, composite: x * {factor}, variants: [method]}}
    - {{op: outer(Tensor x) -> Tensor, composite: x.scaled() + 1}}
    """


def test_a_method_has_one_owner_and_follows_its_reloads(library):
    x, first = opgrad.tensor(1.0), opgrad.load_ops(library(scaling(2)))
    with pytest.raises(ImportError, match="`scaled`, which tensors have, from mine"):
        opgrad.load_ops(library(scaling(5), package="rival"))
    assert x.scaled().item() == 2
    second = opgrad.load_ops(library(scaling(3)))
    assert [each.item() for each in (x.scaled(), first.outer(x), second.outer(x))] == [3, 3, 4]
    opgrad.load_ops(library(POINTWISE + "  composite: x * 2"))
    assert not hasattr(x, "scaled")


def test_compile_blames_the_call_and_not_generated_code(library):
    ops = "- {op: f(Tensor x) -> Tensor, kernel: 'x[::-1]'}"
    mine = opgrad.load_ops(library(ops, "f: non_differentiable"))
    with pytest.warns(UserWarning, match="test_sharing.py"):
        assert opgrad.compile(mine.f)(opgrad.arange(2)).tolist() == [1, 0]


def test_a_shared_library_is_shipped_and_follows_a_rebuild(with_files):
    load = (
        "import ctypes, pathlib\nc = ctypes.CDLL(str(pathlib.Path(__file__).with_name('c.so.1')))"
    )
    folder = with_files({"k.py": f"{load}\ndef f(x): return x * c.factor()"})
    loaded = []
    for factor in (2, 3):
        command = ["cc", "-shared", "-fPIC", "-o", folder / "c.so.1", "-x", "c", "-"]
        subprocess.run(command, input=b"int factor(void) { return %d; }" % factor, check=True)
        loaded.append(opgrad.load_ops(folder))
    assert [each.f(opgrad.ones(1)).item() for each in loaded] == [2, 3]
    assert (folder / "generated" / "mine" / "_source" / "c.so.1").is_file()
