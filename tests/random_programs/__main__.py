"""Check many random programs: `python -m tests.random_programs COUNT [FIRST_SEED]`."""

import argparse
import sys
import traceback

from .checking import check_program

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("count", type=int)
parser.add_argument("first_seed", type=int, nargs="?", default=0)
options = parser.parse_args()

ran = failed = refused = 0
try:
    for seed in range(options.first_seed, options.first_seed + options.count):
        try:
            refused += not check_program(seed)
        except Exception as error:
            failed += 1
            print(f"Seed {seed}:", *traceback.format_exception_only(error), flush=True)
        ran += 1
        if ran % 1000 == 0:
            print(f"{ran} so far", file=sys.stderr)
finally:
    print(
        f"{ran} programs ran and {failed} failed; {refused} overwrote a value that backward needs"
    )
sys.exit(bool(failed))
