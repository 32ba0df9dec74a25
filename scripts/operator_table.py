"""Write docs/operators.md: what the test harness finds that each public operator supports."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from opgrad.testing._checking import Outcome, check_operator
from opgrad.testing._records import Catalogue, Record, is_public
from opgrad_codegen.parse.model import METHODS_ONLY

PAGE = Path(__file__).parents[1] / "docs" / "operators.md"
INTRODUCTION = """\
# Operators

Written by `scripts/operator_table.py` from what the [harness](testing.md) finds.
`help(opgrad.name)` gives each signature.

| Column | Meaning |
|---|---|
| Dtypes | Which of bool (b), int64 (i), float32 and float64 (f) and complex128 (c) it takes. |
| Gradients | The dtypes that it is differentiated in. |
| Modes | Reverse (R), forward (F) and second order (2). |
| vmap, meta | Empty where that needs values, or the operator is sparse or takes no tensor. |
| Forms | Method (m), property (p), in place (\\_) and `out=` (o), then operators and aliases. |
"""
COLUMNS = ("Operator", "Dtypes", "Gradients", "Modes", "vmap", "meta", "Forms", "What it gives")
DTYPES = {"bool": "b", "int64": "i", "float64": "f", "complex128": "c"}
MODES = {"reverse": "R", "forward": "F", "second": "2"}
FORMS = {"method": "m", "property": "p", "in_place": "\\_", "inplace_argument": "\\_", "out": "o"}


def letters(legend: dict[str, str], found: set[str]) -> str:
    return " ".join(dict.fromkeys(letter for name, letter in legend.items() if name in found))


def row(name: str, records: list[Record], outcome: Outcome) -> str:
    declarations = [record.declaration for record in records]
    variants = {variant for each in declarations for variant in each.variants}
    others = dict.fromkeys(n for each in declarations for n in (*each.operators[:1], *each.aliases))
    sentence = " ".join(declarations[0].doc.split()).partition(". ")[0].removesuffix(".")
    cells = [
        f"`{name}`",
        letters(DTYPES, outcome.dtypes),
        letters(DTYPES, outcome.gradient_dtypes),
        letters(MODES, outcome.features),
        *("yes" * (feature in outcome.features) for feature in ("vmap", "meta")),
        " ".join([letters(FORMS, variants), *(f"`{other}`" for other in others)]).strip(),
        sentence.replace("|", "\\|").replace("*", "\\*"),
    ]
    return f"| {' | '.join(cells)} |"


def page() -> str:
    catalogue = Catalogue()
    sections: dict[str, list[str]] = {"": []}
    failed = []
    for name, records in catalogue.records.items():
        if is_public(records[0].declaration):
            outcome = check_operator(catalogue, name, probes=False)
            failed += [name] * bool(outcome.failures)
            namespace, _, base = name.rpartition(".")
            sections.setdefault(namespace, []).append(row(base, records, outcome))
    if failed:
        sys.exit(f"these fail `opgrad check`, so what they support is unknown: {', '.join(failed)}")
    lines = [INTRODUCTION]
    for namespace, rows in sorted(sections.items()):
        title = "Methods only" if namespace == METHODS_ONLY else f"opgrad.{namespace}".rstrip(".")
        lines += [f"## {title}\n", f"| {' | '.join(COLUMNS)} |", "|---" * len(COLUMNS) + "|"]
        lines += [*rows, ""]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if it is stale")
    check, text = parser.parse_args().check, page()
    if not check:
        PAGE.write_text(text, encoding="utf-8")
    elif not PAGE.exists() or PAGE.read_text(encoding="utf-8") != text:
        sys.exit(f"{PAGE} is stale; run {sys.argv[0]}")


if __name__ == "__main__":
    main()
