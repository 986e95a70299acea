"""`fedorbit audit`: every rule, applied to a run's files and to nothing else."""

from pathlib import Path

from . import contacts, faults, fragments, hops, merges, models, round_log, schedule, totals
from .findings import Findings
from .folder import Run
from .ledger import gather_bundles
from .outages import Outages


def audit(folder: str | Path) -> Findings:
    """Checks a run's committed rounds. Raises `InputError` if its files cannot be read."""
    run = Run(folder)
    bundles, outages = gather_bundles(run), Outages(run)
    found = Findings(run.claims.rounds_done, run.claims.status)
    contacts.check_passes(run, found)
    contacts.check_links(run, found)
    contacts.check_terminals(run, found)
    contacts.check_antennas(run, found)
    hops.check_paths(run, found)
    hops.check_hops(run, found)
    fragments.check_fragments(run, bundles, found)
    fragments.check_origins(run, bundles, found)
    faults.check_outages(run, outages, bundles, found)
    faults.check_rests(run, found)
    faults.check_impairments(run, outages, found)
    schedule.check_schedule(run, outages, found)
    merges.check_merges(run, bundles, found)
    merges.check_poison(run, outages, bundles, found)
    totals.check_summary(run, found)
    round_log.check_round_log(run, bundles, found)
    models.check_models(run, found)
    return found
