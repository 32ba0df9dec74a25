"""`load_ops` follows edits to the libraries that a library imports."""

import opgrad


def write(folder, body, imports=""):
    folder.mkdir(exist_ok=True)
    (folder / "ops.yaml").write_text(
        f"package: {folder.name}\nimports: [{imports}]\nops:\n"
        f"  - {{op: 'f(Tensor x) -> Tensor', composite: '{body}'}}\n"
    )
    (folder / "derivatives.yaml").write_text("")
    return folder


def test_a_library_follows_what_it_imports_and_earlier_functions_do_not(tmp_path):
    low, x = write(tmp_path / "chain_low", "2 * x"), opgrad.ones(())
    opgrad.load_ops(low)
    opgrad.load_ops(write(tmp_path / "chain_middle", "chain_low.f(x)", "chain_low"))
    top = write(tmp_path / "chain_top", "chain_middle.f(x)", "chain_middle")
    first = opgrad.load_ops(top)
    assert opgrad.load_ops(top) is first
    opgrad.load_ops(write(low, "3 * x"))
    second = opgrad.load_ops(top)
    write(low, "4 * x")
    third = opgrad.load_ops(top)
    assert [each.f(x).item() for each in (first, second, third)] == [2, 3, 4]
    assert opgrad.load_ops(top) is third
