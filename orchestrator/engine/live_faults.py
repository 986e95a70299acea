"""`fedorbit fault`: a request left in a run's folder, which reaches a container as well."""

import re
import secrets
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fedorbit.errors import InputError, RunError
from fedorbit.faults.settings import Fault
from fedorbit.faults.targets import Targets
from fedorbit.scenario.loading import load_scenario
from fedorbit.scenario.schema import Scenario
from fedorbit.settings import check_settings

from ..records.files import replace_file
from ..records.ownership import require_run
from ..records.reader import read_summary
from ..records.writer import INBOX, is_being_written

_POLL_S = 0.05
_START_S = 30
_REQUEST_NAME = re.compile(r"\d+-[0-9a-f]{8}\.json")


def inject(
    folder: Path, kind: str, target: str, keys: Mapping[str, Any], say: Callable[[str], None]
) -> Fault:
    """Waits until the run has taken the fault, and returns it with the round in which it starts."""
    if own := {"round", "at_s", "at", "origin"} & keys.keys():
        raise InputError(f"--set {min(own)}: a live fault starts at the next round; leave it out")
    fault = check_settings(Fault, {"kind": kind, "target": target, **keys})
    _wait_for_start(folder, say)
    read_summary(folder)
    require_run(folder)
    scenario = load_scenario(folder / "scenario.yaml")
    Targets(scenario).of(fault)
    if not is_being_written(folder):
        raise InputError(f"nothing is running in {folder}; give the folder of a run in progress")
    request = folder / INBOX / f"{time.time_ns()}-{secrets.token_hex(4)}.json"
    answer = request.with_suffix(".answer")
    try:
        replace_file(request, fault.model_dump_json())
        while not answer.exists() and is_being_written(folder):
            time.sleep(_POLL_S)
        text = answer.read_text(encoding="utf-8")
    except FileNotFoundError:
        raise RunError(
            f"the run in {folder} ended before it answered; the fault was taken only if its"
            " scenario.yaml lists it"
        ) from None
    except OSError as error:
        raise InputError(f"cannot write to {folder / INBOX}: {error.strerror}") from error
    finally:
        request.unlink(missing_ok=True)
        answer.unlink(missing_ok=True)
    if not text.isdecimal():
        raise InputError(text)
    return fault.model_copy(update={"round": int(text)})


def _wait_for_start(folder: Path, say: Callable[[str], None]) -> None:
    """A run creates its folder only once its data are ready."""
    if (folder / "summary.json").exists() or any(folder.glob("*/summary.json")):
        return
    say(f"There is no run in {folder} yet; waiting up to {_START_S} s for one")
    deadline_s = time.monotonic() + _START_S
    while not (folder / "summary.json").exists() and time.monotonic() < deadline_s:
        time.sleep(_POLL_S)


def _starting(fault: Fault, round_index: int, scenario: Scenario) -> Fault:
    """A fault with a rate counts rounds of its own, which may not be the run's."""
    if fault.rate is None or scenario.period_s == scenario.round_s:
        return fault.model_copy(update={"round": round_index, "origin": "live"})
    keys = fault.model_dump() | {"at_s": round_index * scenario.round_s}
    return Fault.model_validate(
        {k: v for k, v in keys.items() if k != "round"} | {"origin": "live"}
    )


def take_requests(
    folder: Path, round_index: int, scenario: Scenario, accept: Callable[[Fault], None]
) -> None:
    """`accept` must have put the fault on disk when it returns."""
    for request in sorted((folder / INBOX).glob("*.json")):
        if not _REQUEST_NAME.fullmatch(request.name):
            continue
        try:
            fault = Fault.model_validate_json(request.read_bytes())
            accept(_starting(fault, round_index, scenario))
            text = str(round_index)
        except FileNotFoundError:
            continue
        except (InputError, ValueError) as error:
            text = str(error)
        replace_file(request.with_suffix(".answer"), text)
        request.unlink(missing_ok=True)
