"""The Compose files, and (with `-m docker`) `docker compose up` in a fresh copy of the project."""

import base64
import json
import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import closing, contextmanager
from urllib.error import URLError
from urllib.parse import quote
from urllib.request import urlopen

import pytest
import yaml

from data.official_formats import write_files
from data.tiffs import geotiff
from fedorbit.data.landscapes import COVER_NAMES, draw_scene
from fedorbit.orchestrator.deploy import containers
from fedorbit.scenario.loading import load_scenario
from support import (
    ALWAYS_IN_VIEW,
    REPOSITORY,
    TINY,
    as_options,
    assert_same_run,
    check_ledger,
    cli,
    copy_project,
    read_summary,
    read_table,
    rounds_done,
    wait_for,
)

FILES = [
    "compose.yaml",
    *(f"deploy/prometheus/{n}.yml" for n in ("targets", "prometheus", "rules")),
]
PORTS = {"FEDORBIT_PROMETHEUS_PORT": "19090", "FEDORBIT_VIEW_PORT": "19091"}
HOST_USER = 1234


def test_the_committed_files_are_current(tmp_path):
    (tmp_path / "deploy").mkdir()
    shutil.copy(REPOSITORY / "deploy/Dockerfile", tmp_path / "deploy")
    cli("deploy", "compose", "demo", cwd=tmp_path)
    for name in FILES:
        assert (tmp_path / name).read_text() == (REPOSITORY / name).read_text()


def test_any_constellation_gets_a_container_and_a_target_for_each_node(tmp_path):
    cli("deploy", "compose", "ring", "--out", tmp_path, cwd=REPOSITORY)
    compose, scrape = (yaml.safe_load((tmp_path / name).read_text()) for name in FILES[:2])
    services = compose["services"]
    assert len(services) == 45 + 5 + 3
    targets = {each["targets"][0] for each in scrape}
    assert targets == {f"{name}:8000" for name in services if name != "prometheus"}
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert [port.partition(":")[0] for port in ports] == ["127.0.0.1"] * 2
    # Podman refuses `uid=` and `gid=`.
    assert "id=" not in str(services["prometheus"]["tmpfs"])
    assert (tmp_path / services["orchestrator"]["build"]["context"]).samefile(REPOSITORY)


def test_other_files_are_replaced_only_when_forced(tmp_path):
    (tmp_path / "compose.yaml").write_text("mine")
    command = ["deploy", "compose", "--out", tmp_path]
    assert "--force" in cli(*command, status=2, cwd=REPOSITORY).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert "--checkout" in cli(*command, "--force", status=2, cwd=tmp_path).stderr
    cli(*command, "--force", cwd=REPOSITORY)
    assert "sat-4-3" in (tmp_path / "compose.yaml").read_text()


def test_plug_ins_must_lie_in_the_folder_that_is_mounted(tmp_path):
    command = ["deploy", "compose", "--out", tmp_path, "--checkout", REPOSITORY]
    cli(*command, "--set=strategy.name=fedavgm.py", cwd=REPOSITORY / "examples")
    volumes = yaml.safe_load((tmp_path / "compose.yaml").read_text())["services"]["orchestrator"][
        "volumes"
    ]
    (inputs,) = [each for each in volumes if isinstance(each, dict) and each["target"] == "/inputs"]
    assert (tmp_path / inputs["source"] / "fedavgm.py").is_file()
    outside = "--set=strategy.name=../examples/fedavgm.py"
    assert "move it there" in cli(*command, outside, status=2, cwd=REPOSITORY / "docs").stderr


def test_a_stopped_run_goes_on_only_with_the_same_inputs_and_code(tmp_path, monkeypatch):
    def request(data="", **overrides):
        monkeypatch.setenv("FEDORBIT_DATA", data)
        return containers._request_digest(load_scenario("demo", overrides))

    (tmp_path / "scenario.yaml").touch()
    (stopped := tmp_path / "run.json").write_text(
        json.dumps({"request": request(), "folder": str(tmp_path)})
    )
    monkeypatch.setattr(containers, "_UNFINISHED_RUN", stopped)
    assert containers._unfinished_run(request(), print) == tmp_path
    others, said = [request(seed=1), request(data="other.zip")], []
    monkeypatch.setattr(containers, "own_source_digest", lambda: "edited")
    for other in [*others, request()]:
        assert containers._unfinished_run(other, said.append) is None
        assert f"fedorbit resume runs/{tmp_path.name}" in said.pop()


def compose(folder, *arguments):
    return subprocess.check_output(["docker", "compose", *arguments], cwd=folder, text=True)


def query(expression):
    try:
        port = PORTS["FEDORBIT_PROMETHEUS_PORT"]
        url = f"http://127.0.0.1:{port}/api/v1/query?query={quote(expression)}"
        with urlopen(url, timeout=30) as answer:
            return [float(each["value"][1]) for each in json.load(answer)["data"]["result"]]
    except (URLError, ConnectionError):
        return []


class Deployment:
    """`docker compose up` in the foreground, as a user would have it in a terminal."""

    def __init__(self, folder, variables, *options):
        self.folder, self.log = folder, folder.parent / "up.log"
        self._earlier = set((folder / "runs").glob("*/summary.json"))
        with self.log.open("w") as output:
            self._process = subprocess.Popen(
                ["docker", "compose", "up", *options],
                cwd=folder,
                env=os.environ | variables | PORTS,
                stdout=output,
                stderr=subprocess.STDOUT,
            )

    def wait_for(self, condition):
        def checked():
            shown = self.log.read_text()
            failed = self._process.poll() is not None or re.search(r"with code [12]\b", shown)
            assert not failed, shown[-3000:]
            return condition()

        return wait_for(checked, timeout_s=900)

    def run(self):
        runs = self.folder / "runs"
        (summary,) = self.wait_for(lambda: set(runs.glob("*/summary.json")) - self._earlier)
        return summary.parent

    def play(self, rounds):
        run = self.run()
        goal = rounds_done(run) + rounds
        self.wait_for(lambda: rounds_done(run) >= goal)

    def shows(self, text):
        # `up` stops following a container once it has been restarted.
        def is_shown():
            time.sleep(1)
            return text in compose(self.folder, "logs", "orchestrator")

        self.wait_for(is_shown)

    def finish(self):
        run = self.run()
        self.wait_for(lambda: read_summary(run)["status"] == "finished")
        self.shows(f"that is runs/{run.name}. Metrics stay up until Ctrl-C")
        return run

    def close(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait(120)
        print(self.log.read_text()[-6000:])


@contextmanager
def up(folder, **variables):
    """Until its run has finished; then Ctrl-C."""
    with closing(Deployment(folder, variables)) as deployment:
        yield deployment.finish()


def assert_prometheus_agrees(run, targets):
    total = sum(int(row["bytes"]) for row in read_table(run, "transfers"))
    wait_for(lambda: query("sum(fedorbit_link_bytes_total)") == [total], timeout_s=30)
    wait_for(lambda: query("up") == [1] * targets, timeout_s=30)
    print(f"{targets} targets up; Prometheus and the ledger both have {total} bytes")


@pytest.fixture
def clone(tmp_path):
    folder = copy_project(tmp_path / "fedorbit-test")
    yield folder
    for project in (path.parent for path in tmp_path.glob("*/compose.yaml")):
        compose(project, "down", "--volumes")


@pytest.mark.docker
def test_compose_up_runs_the_demo_and_then_a_users_data(clone, tmp_path):
    if os.getuid() == 0:
        os.chown(clone / "runs", HOST_USER, HOST_USER)
    owner = (clone / "runs").stat().st_uid
    # All 60 rounds run as local processes, in tests/test_accuracy.py.
    with up(clone, FEDORBIT_SET="rounds=6") as run:
        assert (run.name[:5], read_summary(run)["rounds_done"]) == ("demo-", 6)
        assert check_ledger(run)
        assert_prometheus_agrees(run, targets=27)
        for container in compose(clone, "ps", "--quiet").split():
            listed = subprocess.check_output(
                ["docker", "top", container, "-o", "pid,uid,comm"], text=True
            )
            rows = [line.split() for line in listed.splitlines()[1:]]
            assert {name for _, uid, name in rows if uid == "0"} <= {"docker-init"}
    assert {path.stat().st_uid for path in [run, *run.rglob("*")]} == {owner}

    files = {"classes.txt": "\n".join(COVER_NAMES).encode(), "locations.csv": b"file,scene\n"}
    for scene in range(30):
        for tile, (image, mask) in enumerate(zip(*draw_scene(scene, 2, 32), strict=True)):
            files[f"images/{scene}-{tile}.tif"] = geotiff(image)
            files[f"masks/{scene}-{tile}.tif"] = geotiff(mask.astype("u1")[..., None])
            files["locations.csv"] += f"{scene}-{tile},{scene}\n".encode()
    tiles = write_files(tmp_path / "tiles.zip", files)
    data = {"FEDORBIT_DATA": str(tiles), "FEDORBIT_SET": "rounds=2 data.image_size=16"}
    with up(clone, FEDORBIT_SCENARIO="clouds", **data) as run:
        assert run.name.startswith("clouds-")
        assert read_summary(run)["rounds_done"] == 2
        assert "shadow" in {row["class"] for row in read_table(run, "partition")}
        assert_prometheus_agrees(run, targets=27)


@pytest.mark.docker
def test_a_generated_deployment_runs_a_users_file_and_plug_ins(clone, tmp_path):
    inputs = tmp_path / "inputs"
    inputs.mkdir()
    scenario = {
        "rounds": 3,
        "constellation": {"planes": 1, "per_plane": 2},
        "links": {"isl": {"model": "assumed"}, "backhaul": True},
        "data": {"image_size": 16, "options": {"samples": 200}},
        "ground": {"stations": [{"name": "below", "lat_deg": 0, "lon_deg": 0}]},
        "model": {"name": "resnet18.py", "options": {"width": 4}},
        "strategy": {"name": "fedavgm.py"},
    }
    for example in ("resnet18.py", "fedavgm.py"):
        shutil.copy(REPOSITORY / "examples" / example, inputs)
    (inputs / "mine.yaml").write_text(yaml.safe_dump(scenario))
    cli("deploy", "compose", inputs / "mine.yaml", "--out", tmp_path / "small", cwd=clone)
    with up(tmp_path / "small") as run:
        assert_prometheus_agrees(run, targets=5)
    assert read_summary(run)["bytes"]["downlink"] > 0
    cli("run", run / "scenario.yaml", "--in-process", "--out", tmp_path / "local")
    assert read_table(run, "transfers") == read_table(tmp_path / "local", "transfers")


@pytest.fixture
def small(clone, tmp_path):
    """One plane of two satellites, one of which crashes on schedule."""
    crash = {"kind": "crash", "target": "sat-0-1", "round": 2, "rounds": 2}
    keys = TINY | ALWAYS_IN_VIEW | {"constellation.planes": 1, "constellation.per_plane": 2}
    options = as_options(keys | {"rounds": 50, "faults": [crash]})
    (tmp_path / "inputs").mkdir()
    (file := tmp_path / "inputs/small.yaml").write_text(cli("show", *options).stdout)
    cli("deploy", "compose", file, "--out", tmp_path / "small", cwd=clone)
    return tmp_path / "small"


@pytest.mark.docker
def test_agents_run_in_a_deployment_whose_relay_they_do_not_use(small, tmp_path):
    shutil.copy(REPOSITORY / "examples/ring_average.py", tmp_path / "inputs")
    with up(small, FEDORBIT_SET="strategy.name=ring_average.py rounds=6") as run:
        assert_prometheus_agrees(run, targets=5)
    assert {row["payload"] for row in check_ledger(run)} == {"model"}
    cli("run", run / "scenario.yaml", "--in-process", "--out", tmp_path / "local")
    assert_same_run(tmp_path / "local", run)


@pytest.mark.docker
def test_restarted_containers_change_nothing(small, tmp_path):
    with closing(Deployment(small, {"FEDORBIT_SPEED": "1000"})) as deployment:
        deployment.play(5)
        run = deployment.run()
        assert re.search(r"sat-0-1-1 .* died of signal 9", deployment.log.read_text())
        for service in ("sat-0-0", "orchestrator"):
            compose(small, "restart", service)
            deployment.play(3)
        with urlopen(f"http://127.0.0.1:{PORTS['FEDORBIT_VIEW_PORT']}/", timeout=60) as page:
            assert run.name in page.read().decode()
        assert deployment.finish() == run
        assert_prometheus_agrees(run, targets=5)
        assert query('fedorbit_faults_total{kind="crash"}') == [2]
        assert query("fedorbit_restarts_total") == [2]

        secret = compose(small, "exec", "-T", "ground", "cat", "/var/lib/fedorbit/secret/secret")
        ids = compose(small, "ps", "--quiet").split()
        described = subprocess.check_output(["docker", "inspect", *ids], text=True)
        assert len(secret) == 64 and "docker.sock" not in described
        assert secret not in described + compose(small, "logs")
        files = [path for path in small.rglob("*") if path.is_file()]
        assert not [path for path in files if secret.encode() in path.read_bytes()]
        bare = ["docker", "run", "--rm", "--entrypoint=ls", "fedorbit-node:small"]
        assert subprocess.check_output([*bare, "-A", "/var/lib/fedorbit/secret"]) == b""
    restarted = [each["node"] for each in read_summary(run)["accidents"]]
    assert restarted == ["sat-0-0", "orchestrator"]
    cli("run", tmp_path / "inputs/small.yaml", "--in-process", "--out", tmp_path / "local")
    assert_same_run(tmp_path / "local", run)


@pytest.mark.docker
def test_up_goes_on_in_new_containers_unless_down_came_first(small, tmp_path):
    paced = {"FEDORBIT_SPEED": "300"}
    with closing(Deployment(small, paced)) as deployment:
        deployment.play(1)
    compose(small, "down")
    with closing(Deployment(small, paced)) as deployment:
        deployment.play(1)
        run = deployment.run()
    assert read_summary(run)["status"] == "interrupted"
    # As every `up` does with BuildKit and the containerd image store.
    with closing(Deployment(small, {}, "--force-recreate")) as deployment:
        deployment.wait_for(lambda: read_summary(run)["status"] == "finished")
        assert_prometheus_agrees(run, targets=5)
        compose(small, "restart", "prometheus")
        assert_prometheus_agrees(run, targets=5)
    assert len(list((small / "runs").glob("*/summary.json"))) == 2
    cli("run", tmp_path / "inputs/small.yaml", "--in-process", "--out", tmp_path / "local")
    assert_same_run(tmp_path / "local", run)


@pytest.mark.docker
def test_a_live_fault_and_a_stopped_container_are_recorded_and_replay(small, tmp_path):
    variables = {"FEDORBIT_SPEED": "750", "FEDORBIT_SET": "recovery.grace_s=5 rounds=70"}
    with closing(Deployment(small, variables)) as deployment:
        deployment.play(5)
        run = deployment.run()
        cli("fault", run, "crash", "relay-0", "--rounds", 3)
        deployment.play(5)
        compose(small, "stop", "sat-0-0")
        deployment.shows("going on without sat-0-0")
        wait_for(lambda: query('fedorbit_node_up{target="sat-0-0"}') == [0], timeout_s=30)
        compose(small, "start", "sat-0-0")
        deployment.finish()
        assert_prometheus_agrees(run, targets=5)
        faults = read_table(run, "faults")
        assert query('fedorbit_faults_total{kind="crash"}') == [len(faults)]
        assert query('fedorbit_node_up{target="sat-0-0"}') == [1]
    assert re.search(r"relay-0-1 .* died of signal 9", deployment.log.read_text())
    assert [row["target"] for row in faults if row["origin"] == "live"] == ["relay-0"] * 3
    assert read_summary(run)["absent_nodes"] == ["sat-0-0"]
    absence = yaml.safe_load((run / "scenario.yaml").read_text())["faults"][-1]
    assert absence.items() >= {"kind": "crash", "target": "sat-0-0", "origin": "absence"}.items()
    assert absence["round"] + absence["rounds"] < 70
    assert check_ledger(run)
    cli("run", run / "scenario.yaml", "--in-process", "--out", tmp_path / "local")
    assert_same_run(tmp_path / "local", run)


def as_service(template, mounts):
    """A pod as a container with its arguments, user, restrictions and mounts."""
    (container,), user = template["spec"]["containers"], template["spec"]["securityContext"]
    owner = f"uid={user['runAsUser']},gid={user['runAsGroup']}"
    sources = {each["name"]: each for each in template["spec"]["volumes"]}
    service = {
        "image": container["image"],
        "pull_policy": "never",
        "command": container["args"],
        "environment": {each["name"]: each["value"] for each in container.get("env", [])},
        "user": f"{user['runAsUser']}:{user['runAsGroup']}",
        "read_only": container["securityContext"]["readOnlyRootFilesystem"],
        "cap_drop": container["securityContext"]["capabilities"]["drop"],
        "tmpfs": [],
        "volumes": [],
    }
    for mount in container["volumeMounts"]:
        match sources.get(mount["name"]), mount["mountPath"]:
            case {"emptyDir": _}, at:
                service["tmpfs"].append(f"{at}:exec,{owner}")
            case (({"secret": {"secretName": name}} | {"configMap": {"name": name}}), at):
                service["volumes"].append(f"{mounts / name}:{at}:ro")
            case None, at:
                service["volumes"].append(f"./runs:{at}")
    return service


@pytest.mark.docker
def test_the_kubernetes_pods_commands_run_and_resume(small, tmp_path):
    compose(small, "build")
    pods, scenario = tmp_path / "pods", tmp_path / "inputs/small.yaml"
    options = ["--image=fedorbit-node:small", "--speed=1000", "--set=rounds=20"]
    cli("deploy", "kubernetes", scenario, *options, "--out", manifests := tmp_path / "manifests")
    services = {}
    for each in (o for f in manifests.glob("*.yaml") for o in yaml.safe_load_all(f.read_text())):
        name = each["metadata"]["name"]
        for key, text in (each.get("data") or each.get("binaryData", {})).items():
            (pods / name).mkdir(parents=True, exist_ok=True)
            (pods / name / key).write_bytes(base64.b64decode(text))
        if template := each.get("spec", {}).get("template"):
            services[name] = as_service(template, pods)
    services["prometheus"]["ports"] = [f"127.0.0.1:{PORTS['FEDORBIT_PROMETHEUS_PORT']}:9090"]
    (pods / "compose.yaml").write_text(yaml.safe_dump({"services": services}))
    (pods / "runs").mkdir()
    (pods / "runs").chmod(0o777)
    with closing(Deployment(pods, {})) as deployment:
        deployment.play(5)
        compose(pods, "restart", "--timeout=0", "orchestrator")
        deployment.shows("Fetch the results")
        assert_prometheus_agrees(run := deployment.run(), targets=5)
    assert [each["node"] for each in read_summary(run)["accidents"]] == ["orchestrator"]
    cli("run", scenario, "--set=rounds=20", "--in-process", "--out", tmp_path / "local")
    assert_same_run(tmp_path / "local", run)
