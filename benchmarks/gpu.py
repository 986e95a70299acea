"""One whole EuroSAT run on a CUDA device, beside eager torch on the same card and shards.

python benchmarks/gpu.py --eurosat EuroSAT_RGB.zip
"""

import argparse
import statistics
import time
from pathlib import Path

import torch
from product import timed_run
from torch import Tensor, nn

from fedorbit.data.partition import partition_dataset
from fedorbit.data.prepare import prepare_dataset
from fedorbit.scenario.loading import load_scenario
from fedorbit.scenario.schema import Scenario
from fedorbit.training.building import build_model

EAGER_ROUNDS = 2


def eager_samples_per_s(scenario: Scenario, layout: torch.memory_format) -> float:
    """One epoch a satellite, in turn, with the data on the card already and no merging or scoring.

    Torch keeps its default of TF32 convolutions, and cuDNN picks its quickest algorithms.
    """
    torch.backends.cudnn.benchmark = True
    settings, dataset = scenario.training, prepare_dataset(scenario.data)
    planes = scenario.constellation.plane_sizes
    partition = partition_dataset(dataset, scenario.data, planes, scenario.seed)
    lenet = build_model(scenario.model, dataset.image_shape, len(dataset.class_names), seed=0)
    conv1, conv2, fc1, fc2, fc3 = lenet.children()
    relu, pool = nn.ReLU(inplace=True), nn.MaxPool2d(2)
    layers = conv1, relu, pool, conv2, relu, pool, nn.Flatten(), fc1, relu, fc2, relu, fc3
    network = nn.Sequential(*layers).to("cuda", memory_format=layout)  # type: ignore[call-overload]
    shards: list[tuple[Tensor, Tensor]] = []
    for rows in (rows for plane in partition.train_rows for rows in plane if len(rows)):
        pixels = (dataset.images[rows] - partition.channel_mean) / partition.channel_std
        images = torch.tensor(pixels).permute(0, 3, 1, 2).to("cuda", memory_format=layout)
        shards.append((images, torch.tensor(dataset.labels[rows], device="cuda")))

    def round_s() -> float:
        began_s = time.perf_counter()
        for images, labels in shards:
            optimiser = torch.optim.SGD(
                network.parameters(),
                settings.learning_rate,
                settings.momentum,
                weight_decay=settings.weight_decay,
            )
            order = torch.randperm(len(labels), device="cuda")
            for picks in order.split(settings.batch_size):  # type: ignore[no-untyped-call]
                optimiser.zero_grad()
                loss = nn.functional.cross_entropy(network(images[picks]), labels[picks])
                torch.autograd.backward(loss)
                nn.utils.clip_grad_norm_(network.parameters(), settings.clip_norm or torch.inf)
                optimiser.step()
        torch.cuda.synchronize()
        return time.perf_counter() - began_s

    round_s()
    samples = sum(len(labels) for _, labels in shards)
    return samples / statistics.median(round_s() for _ in range(EAGER_ROUNDS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--eurosat", type=Path, help="EuroSAT_RGB.zip; downloaded if left out")
    parser.add_argument("--rounds", type=int, default=200)
    arguments = parser.parse_args()
    overrides = {
        "rounds": arguments.rounds,
        "data.path": arguments.eurosat and str(arguments.eurosat.absolute()),
    }
    scenario = load_scenario("eurosat", overrides)
    # Neither side is timed on decoding the data.
    prepare_dataset(scenario.data, print)

    began_s = time.perf_counter()
    run = timed_run("eurosat", overrides, ["--in-process", "--device", "cuda"])
    command_s = time.perf_counter() - began_s
    samples = sum(line["samples_trained"] for line in run.rounds)
    layouts = torch.contiguous_format, torch.channels_last
    eager = max(eager_samples_per_s(scenario, layout) for layout in layouts)

    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    print(f"{samples:,} samples in {command_s:.1f} s; last round {run.rounds[-1]['accuracy']}\n")
    print("| Engine | Samples/s | Gain |\n|---|---|---|")
    for name, rate in {
        "Eager torch, training alone": eager,
        "fedorbit, the rounds": samples / sum(run.round_periods_s),
        "fedorbit, the whole command": samples / command_s,
    }.items():
        print(f"| {name} | {rate:,.0f} | {rate / eager:.1f}× |")


if __name__ == "__main__":
    main()
