"""Time a training step on one rank, and on two that share the batch, with one thread each."""

from __future__ import annotations

import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

import common
import workloads

BATCH_FACTOR = 4  # over the race's, so that a rank's half is still a full batch
STEPS = 9
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


class RankBench(workloads.Bench):
    def prepared(self, model: Any) -> Any:
        alone = self.lib.distributed.get_world_size() == 1
        return model if alone else self.lib.nn.parallel.DistributedDataParallel(model)


def run_as_rank(names: list[str], scale: float) -> None:
    import opgrad
    import opgrad.distributed as dist

    opgrad.set_num_threads(1)
    dist.init_process_group()
    found = {}
    for name in names:
        bench = RankBench(opgrad, BATCH_FACTOR * scale / dist.get_world_size())
        step = workloads.WORKLOADS[name](bench)
        times = [common.seconds_of(lambda s=step: (s(), dist.barrier())) for _ in range(STEPS + 2)]
        found[name] = statistics.median(times[2:]) * 1e3
    if dist.get_rank() == 0:
        print(json.dumps(found))


def main() -> None:
    parser = common.parser_for(__doc__, "models")
    parser.add_argument("--as-rank", action="store_true", help="be one of the timed processes")
    options = parser.parse_args()
    common.refuse_unknown(parser, options.names, workloads.GROUPS["models"])
    names = options.names or list(workloads.GROUPS["models"])
    if options.as_rank:
        run_as_rank(names, options.scale)
        return
    mpiexec = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
    if mpiexec is None:
        parser.error("there is no mpiexec; pip install 'opgrad[mpich]'")
    command = [sys.executable, __file__, "--as-rank", f"--scale={options.scale}", *names]
    one, two = (
        json.loads(
            subprocess.check_output([mpiexec, "-n", n, *command], env=os.environ | ONE_THREAD)
        )
        for n in ("1", "2")
    )
    rows = {n: {"one_ms": one[n], "two_ms": two[n], "speed_up": one[n] / two[n]} for n in names}
    print(f"{'':14}{'one rank':>13} {'two ranks':>13}  faster")
    for name, row in rows.items():
        print("{:14}{:10.1f} ms {:10.1f} ms {:7.2f}x".format(name, *row.values()))
    common.save(options.json, {"two_ranks": {"rows": rows}})


if __name__ == "__main__":
    main()
