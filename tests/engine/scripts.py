"""Short ways to write contacts, scripts and faults whose results can be worked out by hand."""

from fedorbit.network.plan import Contact

A, B, C, D = (f"sat-0-{slot}" for slot in range(4))
G = "ground"
KB = 1000


def contact(src, dst, start_s=0, end_s=1e5, kb_per_s=1, delay_s=0, station="north", loss=0):
    link = "uplink" if src == G else "downlink" if dst == G else "isl"
    station = "" if link == "isl" else station
    return Contact(src, dst, link, start_s, end_s, kb_per_s * 0.008, delay_s, station, loss)


def send(src, dst, at_s, kb=None, kind="data", **options):
    """A signal, if it has no size."""
    size = {} if kb is None else {"size_bytes": round(kb * KB)}
    return {"node": src, "at_s": at_s, "send": {"dst": dst, "kind": kind, **size, **options}}


def train(node, at_s, epochs=1):
    return {"node": node, "at_s": at_s, "epochs": epochs}


def wake(node, at_s):
    return {"node": node, "at_s": at_s}


def fault(kind, target, at_s, duration_s, **keys):
    return {"kind": kind, "target": target, "at_s": at_s, "duration_s": duration_s, **keys}


def ledger(run, **cells):
    """Each row's path, start, end and kilobytes."""
    rows = [row for row in run.rows("transfers", **cells) if row.outcome != "no_route"]
    return [(r.path, round(r.start_s, 2), round(r.end_s, 2), round(r.bytes / KB, 2)) for r in rows]


def logged(run, event, **cells):
    """Each such event's subject and time."""
    return [(r.subject, round(r.time_s, 2)) for r in run.rows("events", event=event, **cells)]
