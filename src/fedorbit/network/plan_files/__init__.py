"""Contact plans as files: ION, HDTN, STK's access reports, and our own CSV."""

from typing import Literal, TextIO

from fedorbit.errors import InputError
from fedorbit.scenario.text_files import CsvTable, as_text

from . import hdtn, ion, stk, tables
from .columns import is_header, names_nodes
from .plan_file import MAX_CONTACTS, MAX_FILE_BYTES, PLAN_COLUMNS, PlanFile

__all__ = ["MAX_CONTACTS", "MAX_FILE_BYTES", "PLAN_COLUMNS", "PlanFile", "read_plan", "write_plan"]

_WRITERS = {"ion": ion.write, "hdtn": hdtn.write, "plan": tables.write}


def read_plan(content: bytes, origin: str) -> PlanFile:
    """The content tells the format. `origin` is the file's path."""
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{origin} is over the limit of {MAX_FILE_BYTES:,} bytes for a plan")
    text = as_text(content, origin)
    if hdtn.recognises(text):
        return hdtn.read(text, origin)
    if ion.recognises(text):
        return ion.read(text, origin)
    if stk.is_text_report(text):
        return stk.read(None, text, origin)
    table = CsvTable(text, origin, is_header)
    if names_nodes(table.columns):
        return tables.read(table, text, origin)
    if table.columns:
        return stk.read(table, text, origin)
    raise InputError(
        f"{origin} is not a contact plan: give ION's `a contact` lines, HDTN's JSON, an STK access"
        " report, or a CSV with the columns src,dst,start_s,end_s"
    )


def write_plan(plan: PlanFile, form: Literal["ion", "hdtn", "plan"], out: TextIO) -> list[str]:
    """Returns remarks on what the format could not hold."""
    remarks = _WRITERS[form](plan, out)
    if len(plan.table) > MAX_CONTACTS:
        remarks.append(f"fedorbit cannot read back a plan of over {MAX_CONTACTS:,} contacts")
    return remarks
