"""Tell three spirals apart, with every rank training on its share of the points.

mpiexec -n 2 python examples/train_distributed.py
"""

import math

import opgrad
import opgrad.distributed as dist
from opgrad import nn
from opgrad.nn.parallel import DistributedDataParallel
from opgrad.utils.data import DataLoader, DistributedSampler, TensorDataset

EPOCHS = 20


def spirals(count: int) -> TensorDataset:
    labels, radius = opgrad.arange(count) % 3, 0.2 + 0.8 * opgrad.rand(count)
    angle = 2 * math.pi / 3 * labels + 4 * radius + 0.15 * opgrad.randn(count)
    return TensorDataset(opgrad.stack([radius * angle.cos(), radius * angle.sin()], 1), labels)


def main() -> None:
    dist.init_process_group()
    opgrad.set_num_threads(1)  # the ranks share the machine's cores
    opgrad.manual_seed(0)  # so that all ranks make the same data
    data = spirals(768)
    sampler = DistributedSampler(data)
    loader = DataLoader(data, batch_size=64 // dist.get_world_size(), sampler=sampler)
    layers = nn.Linear(2, 32), nn.ELU(), nn.Linear(32, 32), nn.ELU(), nn.Linear(32, 3)
    model = DistributedDataParallel(nn.Sequential(*layers))
    optimizer = opgrad.optim.Adam(model.parameters(), lr=0.02)

    for epoch in range(1, EPOCHS + 1):
        sampler.set_epoch(epoch)
        correct = opgrad.tensor(0)
        for points, labels in loader:
            optimizer.zero_grad()
            logits = model(points)
            nn.functional.cross_entropy(logits, labels).backward()
            optimizer.step()
            correct += (logits.argmax(1) == labels).sum()
        dist.all_reduce(correct)
        if dist.get_rank() == 0 and epoch % 5 == 0:
            print(f"epoch {epoch}: training accuracy {correct.item() / len(data):.3f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
