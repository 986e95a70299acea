"""The benchmark's training in plain PyTorch: `plain_torch.py SHARDS EPOCHS ROUNDS THREADS`.

Prints each round's seconds as JSON. It imports nothing of fedorbit, so Flower's venv can run it.
"""

import functools
import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

Weights = dict[str, Tensor]


@functools.cache
def shard(folder: str, satellite: int) -> tuple[Tensor, Tensor]:
    with np.load(Path(folder, f"{satellite}.npz")) as arrays:
        return torch.from_numpy(arrays["images"]), torch.from_numpy(arrays["labels"])


def satellites(folder: str) -> int:
    return len(list(Path(folder).glob("*.npz")))


def lenet(folder: str) -> nn.Module:
    side, _, channels, classes = json.loads(Path(folder, "shape.json").read_text())
    features = 16 * (((side - 4) // 2 - 4) // 2) ** 2
    convolutions = [nn.Conv2d(channels, 6, 5), nn.Conv2d(6, 16, 5)]
    dense = [nn.Linear(features, 120), nn.Linear(120, 84)]
    return nn.Sequential(
        *(part for layer in convolutions for part in (layer, nn.ReLU(), nn.MaxPool2d(2))),
        nn.Flatten(),
        *(part for layer in dense for part in (layer, nn.ReLU())),
        nn.Linear(84, classes),
    )


def train(weights: Weights, folder: str, satellite: int, epochs: int) -> tuple[Weights, int]:
    images, labels = shard(folder, satellite)
    model = lenet(folder)
    model.load_state_dict(weights)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, weight_decay=5e-4)
    for _ in range(epochs if len(labels) else 0):
        for picks in torch.randperm(len(labels)).split(64):  # type: ignore[no-untyped-call]
            # The permuted view keeps channels last in memory, torch's fast layout on a CPU.
            batch = images[picks].permute(0, 3, 1, 2).float().sub_(96).div_(48)
            optimiser.zero_grad()
            torch.autograd.backward(nn.functional.cross_entropy(model(batch), labels[picks]))
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
    return model.state_dict(), len(labels)


def main(folder: str, epochs: int, rounds: int, threads: int) -> None:
    torch.set_num_threads(threads)
    weights = lenet(folder).state_dict()
    rounds_s = []
    for _ in range(rounds):
        began_s = time.perf_counter()
        results = [train(weights, folder, each, epochs) for each in range(satellites(folder))]
        total = sum(samples for _, samples in results)
        weights = {
            name: torch.stack([own[name] * (samples / total) for own, samples in results]).sum(0)
            for name in weights
        }
        rounds_s.append(time.perf_counter() - began_s)
    print(json.dumps(rounds_s))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
