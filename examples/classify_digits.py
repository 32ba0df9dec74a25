"""Train a small convolutional network to classify handwritten digits.

The data are the 1,797 images of Alpaydin and Kaynak's set that scikit-learn ships.
"""

import argparse

from sklearn.datasets import load_digits

import opgrad
from opgrad import nn
from opgrad.utils.data import DataLoader, TensorDataset

HELD_OUT = 360


def stage(before: int, after: int) -> nn.Module:
    convolution = nn.Conv2d(before, after, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ELU(inplace=True), nn.MaxPool2d(2))


def main(epochs: int = 10, seed: int = 0) -> float:
    """Returns the accuracy on images that were not trained on."""
    opgrad.manual_seed(seed)
    digits = load_digits()
    order = opgrad.randperm(len(digits.target))
    images = opgrad.tensor(digits.images / 16, dtype=opgrad.float32)[order, None]
    labels = opgrad.tensor(digits.target)[order]
    batches = DataLoader(TensorDataset(images[HELD_OUT:], labels[HELD_OUT:]), 32, shuffle=True)

    model = nn.Sequential(
        stage(1, 16), stage(16, 32), nn.Flatten(), nn.Dropout(0.2), nn.Linear(32 * 2 * 2, 10)
    )
    criterion, optimizer = nn.CrossEntropyLoss(), opgrad.optim.Adam(model.parameters(), lr=3e-3)
    for epoch in range(1, epochs + 1):
        losses = []
        for inputs, targets in batches:
            optimizer.zero_grad()
            loss = criterion(model(inputs), targets)
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        print(f"epoch {epoch}: loss {sum(losses) / len(losses):.3f}")

    model.eval()
    with opgrad.no_grad():
        accuracy = (model(images[:HELD_OUT]).argmax(1) == labels[:HELD_OUT]).float().mean().item()
    print(f"accuracy on {HELD_OUT} held-out images: {accuracy:.1%}")
    return accuracy


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
