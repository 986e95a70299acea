"""The metrics that a run served after each round, worked out again from its folder."""

from collections.abc import Iterator
from pathlib import Path

from fedorbit.metrics import Tally
from fedorbit.names import GROUND, node_names, plane_of
from fedorbit.network.counting import count_hops, count_windows
from fedorbit.scenario.schema import Scenario
from fedorbit.transport.node_pb2 import Window

from ..pages.folder import GrowingRounds, GrowingTable, Row
from ..records.totals import Totals


def tallies(folder: Path, scenario: Scenario, rounds_done: int) -> Iterator[Tally]:
    """One tally, moved on by a round each time."""
    tally = Tally(Totals.at_launch().metrics)
    tables = {name: GrowingTable(folder, name) for name in ("links", "transfers", "merges")}
    tables |= {name: GrowingTable(folder, name, is_optional=True) for name in ("faults", "power")}
    nodes = node_names(scenario.constellation.plane_sizes)
    trained_rounds = [-1 for _ in scenario.constellation.plane_sizes]
    for index, line in enumerate(GrowingRounds(folder).lines_before(rounds_done)):
        rows = {name: table.rows_before(index + 1) for name, table in tables.items()}
        end_s = scenario.round_span_s(index)[1]
        tally.set("round", to=index)
        tally.set("sim_time_seconds", to=end_s)
        count_windows(tally, sorted(map(_window, rows["links"]), key=lambda w: w.start_s), end_s)
        for row in rows["transfers"]:
            link = row["link"]
            tally.add("link_bytes_total", row["src"], row["dst"], link, amount=int(row["bytes"]))
            count_hops(tally, row["path"].split(">"), link, int(row["bytes"]))
            tally.add("transfers_total", link, row["outcome"])
        for row in rows["merges"]:
            if row["node"] == GROUND and row["outcome"] == "merged":
                trained_rounds[plane_of(row["source"])] = int(row["trained_round"])
        for plane, trained_round in enumerate(trained_rounds):
            tally.set("staleness_rounds", plane, to=index - trained_round)
        down = set()
        for row in rows["faults"]:
            tally.add("faults_total", row["kind"])
            if row["kind"] in ("crash", "hang"):
                down.add(row["target"])
        for node in nodes:
            tally.set("node_up", node, to=node not in down)
        for row in rows["power"]:
            tally.set("battery_ratio", row["satellite"], to=float(row["charge_ratio"]))
            tally.set("sunlit_ratio", row["satellite"], to=float(row["sunlit_ratio"]))
        for scope, percent in line.get("accuracy", {}).items():
            tally.set("accuracy_ratio", "all", scope, to=percent / 100)
        for scope, by_plane in line.get("orbits", {}).items():
            for orbit, percent in by_plane.items():
                tally.set("accuracy_ratio", orbit, scope, to=percent / 100)
        yield tally


def _window(row: Row) -> Window:
    start_s, end_s = float(row["start_s"]), float(row["end_s"])
    return Window(src=row["src"], dst=row["dst"], link=row["link"], start_s=start_s, end_s=end_s)
