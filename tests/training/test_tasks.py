"""Tasks through whole runs, with scikit-learn as the judge of their scores."""

import csv
import io
import shutil

import numpy as np
import pandas as pd
import pytest
import rasterio
import torch
from PIL import Image
from sklearn import metrics

from data.tiffs import geotiff
from fedorbit.agents.registry import BUILT_IN
from fedorbit.errors import InputError
from fedorbit.orchestrator.api import load_model, resume
from fedorbit.orchestrator.engine.experiment import Experiment
from fedorbit.orchestrator.prediction.files import predict_files
from fedorbit.scenario.loading import load_scenario
from fedorbit.training.aids import Aids
from fedorbit.training.batches import targets_at
from fedorbit.training.learner import Learner
from fedorbit.training.loss import Loss
from fedorbit.training.settings import TrainingSettings
from fedorbit.training.tasks.built_in import MultiLabel, Segmentation
from support import (
    ALWAYS_IN_VIEW,
    REPOSITORY,
    SMALL_FLEET,
    TINY,
    check_ledger,
    cli,
)

BASE = TINY | SMALL_FLEET | ALWAYS_IN_VIEW | {"rounds": 2, "data.options": {"samples": 200}}
BASE |= {"strategy": {"name": "fedavg", "epochs": 2}, "evaluation.last_rounds": 1}
UNET = {"model": {"name": "unet", "options": {"widths": [4, 4]}}}
TASKS = {
    "classification": {"training.optimizer": "adam"},
    "multilabel": {"task": "multilabel"},
    "segmentation": UNET | {"task.name": "segmentation", "training.optimizer": "adamw"},
    "regression": {"task": {"name": str(REPOSITORY / "examples/regression.py"), "huber_delta": 2}},
}
TASKS["segmentation"] |= {"training.schedule": "cosine", "training.cosine_s": 1500}


def iou(true, predicted):
    counted = true >= 0
    true, predicted = true[counted], predicted[counted]
    return metrics.jaccard_score(true, predicted, labels=np.unique(true), average="macro")


def f1(true, predicted):
    return metrics.f1_score(true, predicted, labels=np.flatnonzero(true.any(0)), average="macro")


def r2(true, predicted):
    return metrics.r2_score(true, predicted, multioutput="raw_values").clip(0).mean()


JUDGES = dict(zip(TASKS, (metrics.accuracy_score, f1, iou, r2), strict=True))


@pytest.mark.parametrize("task", TASKS)
def test_each_task_learns_and_its_scores_are_scikit_learns(task, run_tiny, monkeypatch):
    # So that the test data are scored in several parts.
    monkeypatch.setattr("fedorbit.training.inference._OUTPUTS_AT_ONCE", 1)
    keys = BASE | TASKS[task] | {"rounds": 5, "data.options": {"samples": 500}}
    result = run_tiny(keys | {"training.batch_size": 16, "data.partition": "iid"})
    check_ledger(result.folder)
    experiment = Experiment(load_scenario(result.folder / "scenario.yaml"), print)
    samples = experiment.test_samples
    pixels = torch.from_numpy(samples.images[samples.rows]).permute(0, 3, 1, 2)
    true, own = targets_at(samples, slice(None)), experiment.partition.test_client == 1

    def judged(name, part):
        model = load_model(result.folder, name)
        predicted = model.task.predict(model(pixels).detach().numpy())
        return 100 * JUDGES[task](true[part], predicted[part])

    assert result.accuracy["ground"] == pytest.approx(judged("ground", slice(None)), abs=1e-3)
    assert result.rounds[-1]["orbits"]["personal"]["1"] == pytest.approx(
        judged("orbit-1", own), abs=1e-3
    )
    assert result.accuracy["ground"] > 15
    losses = pd.DataFrame(result.table("rounds"))["loss"]
    assert losses.iloc[-1] < losses.iloc[0]
    page = (result.folder / "report.html").read_text()
    assert f"Personal {result.summary['score']}" in page
    assert ('id="loss"' in page, 'id="predictions"' in page) == (True, task == "segmentation")


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_each_task_and_optimiser_gives_one_run_across_transports_and_a_resume(task, run_tiny):
    keys = BASE | TASKS[task] | {"strategy.augment": True}
    whole, parted = run_tiny(keys | {"rounds": 4}), run_tiny(keys | {"evaluation.every": 2})
    resumed = resume(parted.folder, {"rounds": 4})
    assert resumed.summary["model_hash"] == whole.summary["model_hash"]
    assert [x["loss"] for x in resumed.rounds] == [x["loss"] for x in whole.rounds]


@pytest.mark.slow
@pytest.mark.parametrize("task", list(TASKS)[1:])
def test_every_strategy_runs_on_every_task_or_says_why_not(task, run_tiny):
    for name in BUILT_IN:
        keys = BASE | TASKS[task] | {"strategy": {"name": name}, "data.options": {"samples": 100}}
        if (name, task) == ("fedcontact", "regression"):
            with pytest.raises(InputError, match=r"set strategy\.logit_shift to false"):
                run_tiny(keys)
            keys |= {"strategy.logit_shift": False, "strategy.label_smoothing": 0}
        assert run_tiny(keys).summary["merged_updates"], name


def test_ignored_pixels_count_in_no_loss_and_an_absent_class_in_no_score():
    task, mask = Segmentation(None, "abc"), torch.tensor([[[0, 1], [-1, 1]]])
    outputs = torch.tensor([[[[2.0, 0], [0, 0]], [[0, 2], [9, 0]], [[0, 0], [0, 2]]]])
    # Class 0 has an IoU of 1, and class 1 of a half. Class 2 is predicted once, but is not there.
    assert task.score(task.tally(outputs.numpy(), mask.numpy())) == 75
    expected = np.log(np.exp(2) + 2) - 4 / 3
    assert float(task.loss(outputs, mask)) == pytest.approx(expected)
    soft = Loss(task, Aids(label_smoothing=1e-9), task.prior(mask.numpy()))
    assert float(soft(outputs, mask)) == pytest.approx(expected)
    assert float(task.loss(outputs, torch.full_like(mask, -1))) == 0


def test_the_shift_of_several_labels_is_their_log_odds():
    task, targets = MultiLabel(None, "ab"), np.array([[1, 0], [1, 0]], np.uint8)
    loss = Loss(task, Aids(logit_shift=True), task.prior(targets))
    assert float(loss(torch.zeros(1, 2), torch.tensor([[1.0, 0]]))) == pytest.approx(-np.log(0.75))


def test_a_mask_turns_with_its_image():
    from fedorbit.data.samples import Samples

    image, rows = np.arange(16, dtype=np.uint8).reshape(1, 4, 4, 1), np.zeros(64, np.int64)
    samples = Samples(
        image, rows, rows, np.zeros(1, "f"), np.ones(1, "f"), image[..., 0].astype("i2")
    )
    learner = Learner(load_scenario(), Aids(augment=True), samples, Segmentation(None, range(16)))
    learner.begin((0,), epochs=1, learning_rate=0.1)
    images, masks = next(learner.batches())
    assert torch.equal(images[:, 0].long(), masks)
    assert len(masks.unique(dim=0)) == 8


def test_the_cosine_falls_to_a_hundredth_over_the_run_as_it_was_begun(run_tiny):
    settings = TrainingSettings(schedule="cosine", cosine_s=1200, learning_rate=1)
    rates = [settings.rate_after(period, 300) for period in (0, 2, 4, 9)]
    assert rates == pytest.approx([1, 0.505, 0.01, 0.01])
    cosine = run_tiny(BASE | {"training.schedule": "cosine"})
    assert load_scenario(cosine.folder / "scenario.yaml").training.cosine_s == 600
    assert cosine.summary["model_hash"] != run_tiny(BASE).summary["model_hash"]


def test_a_loss_of_ones_own_sees_the_module_and_is_the_one_that_is_logged(run_tiny):
    example = {"strategy.name": str(REPOSITORY / "examples/distillation.py")}
    plain, idle, active = (
        run_tiny(BASE | keys) for keys in ({}, example | {"strategy.weight": 0}, example)
    )
    assert plain.summary["model_hash"] == idle.summary["model_hash"] != active.summary["model_hash"]
    assert plain.rounds[0]["loss"] == pytest.approx(np.log(10), abs=0.1)
    assert plain.rounds[0]["loss"] == idle.rounds[0]["loss"] < active.rounds[0]["loss"]


def write_tiles(folder, task):
    """Bright tiles, or bright halves of tiles, are of class 1. They are stored at another size."""
    draws = np.random.default_rng(0)
    for split, count in (("train", 60), ("test", 30)):
        for index in range(count):
            bright = np.full((25, 25), index % 2, np.uint8)
            bright[:, 12:] ^= task == "segmentation"
            pixels = 100 + 20 * bright[..., None] + draws.normal(0, 60, (25, 25, 3))
            files = {"images" if task == "segmentation" else f"c{index % 2}": pixels.clip(0, 255)}
            for name, array in (
                files | ({"masks": bright} if task == "segmentation" else {})
            ).items():
                (folder / split / name).mkdir(parents=True, exist_ok=True)
                Image.fromarray(array.astype(np.uint8)).save(folder / split / name / f"{index}.png")
    return {"data": {"name": "folder", "path": str(folder), "image_size": 16}}


@pytest.mark.parametrize("task", ["classification", "segmentation"])
def test_predict_gives_the_last_score_from_a_moved_folder_with_no_cache(
    task, run_tiny, tmp_path, monkeypatch
):
    tiles = tmp_path / "tiles"
    result = run_tiny(BASE | TASKS[task] | write_tiles(tiles, task))
    moved = shutil.move(result.folder, tmp_path / "moved")
    monkeypatch.setenv("FEDORBIT_CACHE", str(tmp_path / "empty"))
    given = tiles / "test" / ("images" if task == "segmentation" else "")
    rows = list(csv.DictReader(io.StringIO(cli("predict", moved, given, cwd=tmp_path).stdout)))
    assert len(rows) == 30
    if task == "classification":
        score = np.mean([row["class"] == row["file"].split("/")[-2] for row in rows])
    else:
        pairs = [
            [
                Image.open(path)
                for path in (
                    tiles / "test/masks" / row["mask"].split("/")[-1],
                    tmp_path / row["mask"],
                )
            ]
            for row in rows
        ]
        assert {(each.size, each.mode) for _, each in pairs} == {((25, 25), "L")}
        small = [
            [each.resize((16, 16), Image.Resampling.NEAREST) for each in pair] for pair in pairs
        ]
        score = iou(*np.array(small, np.int16).swapaxes(0, 1))
        with pytest.raises(InputError, match="replace it with --force"):
            predict_files(
                load_model(moved), [given], tmp_path / "predictions", False, io.StringIO()
            )
        with pytest.raises(InputError, match="would replace it"):
            predict_files(load_model(moved), [given], given, True, io.StringIO())
        check_mask_of_geotiff(load_model(moved), given / "0.png", tmp_path)
    assert 100 * score == pytest.approx(result.accuracy["ground"])


def check_mask_of_geotiff(model, png, folder):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 500_000, 0, -30, 4_100_000)}
    tile = np.asarray(Image.open(png))
    # Two tiles down and two and a bit across, of which the last rows have no data.
    scene = np.tile(tile, (2, 3, 1))[:, :60]
    has_data = np.repeat(np.arange(50)[:, None] < 47, 60, axis=1)
    (folder / "new.TIFF").write_bytes(geotiff(scene, mask=has_data, **place))
    predict_files(model, [folder / "new.TIFF"], folder / "placed", False, io.StringIO())
    with rasterio.open(folder / "placed/new.tif") as file:
        assert (file.crs.to_epsg(), *file.bounds) == (32633, 500_000, 4_098_500, 501_800, 4_100_000)
        assert np.array_equal(file.read_masks(1) > 0, has_data)
        mask = file.read(1)
    alone = np.asarray(Image.open(folder / "predictions/0.png"))
    assert np.array_equal(mask[:25, :35], np.tile(alone, 2)[:, :35])
    assert set(mask[:47].flat) <= {0, 1}
    by_module = model(model.read(str(png)).numpy()).argmax(1)[0].numpy().astype(np.uint8)
    assert np.array_equal(Image.fromarray(by_module).resize((25, 25), Image.NEAREST), alone)


def test_a_clients_prior_gives_its_personal_score(run_tiny):
    result = run_tiny(BASE | {"strategy.logit_shift": True})
    experiment = Experiment(load_scenario(result.folder / "scenario.yaml"), print)
    samples, own = experiment.test_samples, experiment.partition.test_client == 0
    pixels = torch.from_numpy(samples.images[samples.rows[own]]).permute(0, 3, 1, 2)
    hits = (
        load_model(result.folder, "orbit-0", with_prior=True)(pixels).argmax(1).numpy()
        == samples.labels[own]
    )
    assert 100 * hits.mean() == pytest.approx(result.rounds[-1]["orbits"]["personal"]["0"])


def test_an_older_folder_says_what_its_models_lack():
    with pytest.raises(InputError, match="lacks the normalisation, image size, classes and task"):
        load_model(REPOSITORY / "tests/formats/run-v2")


def test_each_table_is_one_call_of_pandas(run_tiny):
    result = run_tiny(BASE)
    for name in ("transfers", "contacts", "partition"):
        ours, theirs = pd.DataFrame(result.table(name)), pd.read_csv(result.folder / f"{name}.csv")
        assert (list(ours.columns), len(ours)) == (list(theirs.columns), len(theirs))
    scores = pd.DataFrame(result.table("scores"))
    assert scores["personal"].mean() == pytest.approx(result.accuracy["personal"])
