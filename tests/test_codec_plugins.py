"""Codecs in whole runs: their bytes, their keys, and users' own."""

import re
import shutil
from collections import defaultdict

import numpy as np
import pytest
from engine.simulation import extend, simulate
from safetensors.numpy import load_file

from fedorbit.errors import InputError, RunError
from fedorbit.network.codecs.built_in import Int8
from fedorbit.network.codecs.payloads import code_tensor
from fedorbit.network.codecs.registry import build_codec
from fedorbit.orchestrator.sweep.cells import identify
from fedorbit.orchestrator.sweep.grid import Point
from fedorbit.scenario.loading import format_scenario, load_scenario
from support import ALWAYS_IN_VIEW, REPOSITORY, SMALL_FLEET, TINY, assert_same_run, check_ledger

FLEET = SMALL_FLEET | ALWAYS_IN_VIEW | {"rounds": 3, "data.alpha": 100}
FEDAVG = FLEET | {"strategy": {"name": "fedavg", "epochs": 1}}
SIGN = REPOSITORY / "examples/sign.py"
CODEC = """
import time
import numpy as np
from fedorbit.network.codecs import ChangeCodec, Codec

class Mine({base}):
    def encode(self, array, context):
        {encode}
        return {{"x": array}}

    def decode(self, parts):
        {decode}
        return parts["x"]
"""


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def everywhere(codec):
    return {"links.compression": codec, "links.isl.compression": codec}


def codec_file(folder, base="Codec", encode="pass", decode="pass"):
    (folder / "mine.py").write_text(CODEC.format(base=base, encode=encode, decode=decode))
    return folder / "mine.py"


def sizes(folder):
    """By kind of message, and whether it stayed on board."""
    found = defaultdict(set)
    for row in check_ledger(folder):
        is_on_board = row["link"] == "onboard" and row["payload"] in (
            "orbit_model",
            "satellite_update",
        )
        found[row["payload"], is_on_board].add(int(row["bytes"]))
    return found


@pytest.mark.parametrize(("side", "weights"), [(32, 62_006), (64, 338_486)])
def test_top_k_at_5_percent_sends_at_most_an_eighth_from_the_first_message(run_tiny, side, weights):
    data = {"data.image_size": side, "data.options": {"samples": 40}, "rounds": 2}
    found = sizes(run_tiny(FEDAVG | data | everywhere({"name": "top_k", "share": 0.05})).folder)
    assert len(found) == 6
    for (_, is_on_board), each in found.items():
        # Beside its four bytes, a value needs an index of two bytes or more.
        least, most = (4, 4.02) if is_on_board else (0.05 * 6, 4 / 8)
        assert least * weights < min(each) <= max(each) <= most * weights


@pytest.mark.parametrize("name", ["fedbuff", *map(slow, ["fedavg", "fedorbit", "ditto"])])
def test_top_k_of_everything_learns_what_no_codec_does(tmp_path, name):
    # Training outlasts the light time, so that sizes do not reorder the uploads.
    keys = FLEET | {"strategy.name": name, "compute.samples_per_s": 1}
    codecs = {"none": "none", "all": {"name": "top_k", "share": 1}, "some": "top_k"}
    runs = [simulate(tmp_path / label, keys | everywhere(each)) for label, each in codecs.items()]
    plain, whole, part = (load_file(r.folder / "models/ground.safetensors") for r in runs)
    assert whole["hidden.weight"] == pytest.approx(plain["hidden.weight"], abs=1e-6)
    assert part["hidden.weight"] != pytest.approx(plain["hidden.weight"], abs=1e-3)


def test_a_state_for_many_is_encoded_once(tmp_path, monkeypatch):
    names, encode = [], Int8.encode
    monkeypatch.setattr(Int8, "encode", lambda *a: names.append(a[2].name) or encode(*a))
    ring = {"constellation.planes": 1, "constellation.per_plane": 4, "rounds": 1}
    simulate(tmp_path / "run", FEDAVG | ring | {"links.isl.compression": "int8"})
    assert names.count("model/out.weight") == 1 + 3


@pytest.mark.parametrize("transport", [{}, slow({"in_process": False, "processes": 2})])
def test_a_codecs_file_travels_with_its_run_and_its_memory_outlasts_a_resume(tmp_path, transport):
    count = "context.memory['n'] = n = context.memory.get('n', 0) + 1; array = array / n"
    file = codec_file(tmp_path, "ChangeCodec", f"{count} + context.random().normal(0, 1e-3)")
    keys = FEDAVG | {
        "links.compression": shutil.copy(SIGN, tmp_path),
        "links.isl.compression": file,
    }
    keys["evaluation.every"] = 1
    whole = simulate(tmp_path / "whole", keys, **transport)
    parted = simulate(tmp_path / "parted", keys | {"rounds": 2})
    codec_file(tmp_path, "ChangeCodec", "array = array / 1 + context.random().normal(0, 1e-3)")
    forgetful = simulate(tmp_path / "forgetful", keys)
    assert forgetful.summary["model_hash"] != whole.summary["model_hash"]
    (tmp_path / "sign.py").unlink()
    assert_same_run(whole.folder, extend(parted.folder, 3).folder)
    with (parted.folder / "plugins/links.compression/sign.py").open("a") as copy:
        copy.write("# edited")
    with pytest.raises(InputError, match=r"links\.compression\.name has other content"):
        extend(parted.folder, 4)


def test_a_sweeps_cell_follows_a_codecs_content_and_keys(tmp_path):
    def key(codec):
        scenario = load_scenario("demo", TINY | {"links.isl.compression": codec})
        return identify([Point({}, scenario)], print)[0].job.folder

    first = key(codec_file(tmp_path))
    assert key(shutil.copy(tmp_path / "mine.py", tmp_path / "moved.py")) == first
    others = [codec_file(tmp_path, encode="0"), "top_k", {"name": "top_k", "share": 0.1}]
    assert len({first, *map(key, others)}) == 4


def test_an_installed_codec_is_found_by_its_entry_point(tmp_path, monkeypatch):
    shutil.copy(SIGN, tmp_path / "installed_sign.py")
    (about := tmp_path / "signs-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: signs\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[fedorbit.codec]\nsign = installed_sign:Sign\n")
    monkeypatch.syspath_prepend(tmp_path)
    runs = [
        simulate(tmp_path / str(n), FEDAVG | everywhere(c)) for n, c in enumerate(["sign", SIGN])
    ]
    assert_same_run(*(each.folder for each in runs))


def test_the_examples_signs_have_the_mean_size():
    codec = build_codec("", load_scenario("demo", everywhere(SIGN)).links.compression)
    coded = code_tensor(codec, "w", np.float32([[1, -2, 6], [-3, 1, 5]]), 0, {})
    assert coded.decoded.tolist() == [[3, -3, 3], [-3, 3, 3]]
    assert coded.parts["signs"].tolist() == [0b10101100]


def test_the_manuals_codec_runs_and_reads_its_key(tmp_path):
    page = (REPOSITORY / "docs/codecs.md").read_text("utf-8")
    (tmp_path / "dithered.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0])
    keys = FEDAVG | {"links.compression": tmp_path / "dithered.py"}
    runs = [simulate(tmp_path / str(n), keys | {"links.compression.levels": n}) for n in (3, 30)]
    assert runs[0].summary["model_hash"] != runs[1].summary["model_hash"]


def test_a_codec_without_keys_is_written_as_a_word_and_read_back(tmp_path):
    scenario = load_scenario(
        "demo", {"links.compression": "INT8", "links.isl.compression": "top_k"}
    )
    links = scenario.model_dump(mode="json")["links"]
    assert links["compression"] == "int8"
    assert links["isl"]["compression"] == {"name": "top_k", "share": 0.05, "feedback": True}
    (tmp_path / "again.yaml").write_text(format_scenario(scenario))
    assert load_scenario(tmp_path / "again.yaml") == scenario


@pytest.mark.parametrize(
    ("codec", "message"),
    [
        ("topk", r"name: 'topk' is no known name.*top_k"),
        ({"name": "top_k", "share": 5}, "share: should be less than or equal to 1"),
        ({"name": "top_k", "shares": 0.1}, "unknown key 'shares'.*share"),
        ({"name": "int8", "feedback": True}, "unknown key 'feedback'"),
        ({"name": "none", "share": 0.1}, "unknown key 'share'"),
        ({"share": 0.1}, "name: is missing"),
        (False, "give a codec's name"),
        (REPOSITORY / "examples/fedavgm.py", "one subclass of fedorbit.network.codecs.Codec"),
    ],
)
def test_a_bad_codec_is_refused_by_its_key(codec, message):
    with pytest.raises(InputError, match=rf"links\.isl\.compression.*{message}"):
        load_scenario("demo", {"links.isl.compression": codec})


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ({"encode": "return array"}, "what Mine.encode returns is ndarray; give arrays by name"),
        ({"encode": "return {}"}, "Mine.encode returned no array"),
        ({"encode": "return {'a#b': array}"}, "'a#b' is no word"),
        ({"encode": "return {'x': None}"}, "x holds object"),
        ({"encode": "context.memory['x'] = array"}, "only a ChangeCodec has"),
        ({"encode": "self.last = array"}, "Mine changed self.last.*context.memory"),
        ({"encode": "array[0] = 0", "base": "ChangeCodec"}, "mine.py, line 8.*return new arrays"),
        ({"decode": "return parts['x'].ravel()"}, r"gave model/hidden.weight the shape \(144,\)"),
        ({"decode": "return None"}, "Mine.decode returned NoneType"),
        ({"decode": "raise SystemExit"}, "mine.py, line 12 called sys.exit"),
        slow({"decode": "time.sleep(1e6)"}, "mine.py, line 12, in decode, made no progress"),
    ],
)
def test_a_codecs_slip_is_named(tmp_path, lines, message):
    keys = FEDAVG | {"links.compression": codec_file(tmp_path, **lines)}
    keys |= {"recovery.stall_s": 1} if "progress" in message else {}
    with pytest.raises(RunError, match=message):
        simulate(tmp_path / "run", keys)
