"""The run folder, and every other file that specc writes."""

from specc.runs.destination import Destination
from specc.runs.files import check_output, output_file, output_files, to_json, write_csv
from specc.runs.load import load_run, run_inputs
from specc.runs.members import members
from specc.runs.save import save_run

__all__ = [
    "Destination",
    "check_output",
    "load_run",
    "members",
    "output_file",
    "output_files",
    "run_inputs",
    "save_run",
    "to_json",
    "write_csv",
]
