"""The same training in Flower's simulation engine: `flower_peer.py SHARDS EPOCHS ROUNDS CORES`.

Prints each round's seconds as JSON, on its last line.
"""

import json
import sys
import time
from itertools import pairwise
from typing import Any

import plain_torch
from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp
from flwr.serverapp.strategy import FedAvg
from flwr.simulation import run_simulation


def train(message: Any, context: Any) -> Any:
    order = message.content["config"]
    # Ray's workers import plain_torch by name, so its shards stay in memory between rounds.
    weights, samples = plain_torch.train(
        message.content["arrays"].to_torch_state_dict(),
        order["folder"],
        int(context.node_config["partition-id"]),
        order["epochs"],
    )
    reply = {"arrays": ArrayRecord(weights), "metrics": MetricRecord({"num-examples": samples})}
    return Message(RecordDict(reply), reply_to=message)


def main(folder: str, epochs: int, rounds: int, cores: int) -> None:
    clients = plain_torch.satellites(folder)
    marks_s: list[float] = []
    answered: list[int] = []

    def count_replies(replies: list[Any], _: str) -> Any:
        answered.append(len(replies))
        return MetricRecord()

    def serve(grid: Any, _: Any) -> None:
        FedAvg(
            fraction_evaluate=0.0,
            min_train_nodes=clients,
            min_available_nodes=clients,
            train_metrics_aggr_fn=count_replies,
        ).start(
            grid,
            ArrayRecord(plain_torch.lenet(folder).state_dict()),
            rounds,
            train_config=ConfigRecord({"folder": folder, "epochs": epochs}),
            evaluate_fn=lambda *_: marks_s.append(time.perf_counter()),
        )

    server, client = ServerApp(), ClientApp()
    server.main()(serve)
    client.train()(train)
    resources = {
        "client_resources": {"num_cpus": 1, "num_gpus": 0.0},
        "init_args": {"num_cpus": cores, "include_dashboard": False},
    }
    run_simulation(server, client, clients, backend_config=resources)
    if answered != [clients] * rounds:
        sys.exit(f"not every client trained in every round: {answered}")
    print(json.dumps([later - earlier for earlier, later in pairwise(marks_s)]))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
