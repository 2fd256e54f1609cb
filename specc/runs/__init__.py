"""The run folder, and every other file that specc writes."""

from specc.runs.destination import Destination
from specc.runs.files import (
    PICTURES,
    as_path,
    check_output,
    file_format,
    output_file,
    output_files,
    to_json,
    write_csv,
)
from specc.runs.load import load_run, run_inputs
from specc.runs.members import members
from specc.runs.save import save_run

__all__ = [
    "PICTURES",
    "Destination",
    "as_path",
    "check_output",
    "file_format",
    "load_run",
    "members",
    "output_file",
    "output_files",
    "run_inputs",
    "save_run",
    "to_json",
    "write_csv",
]
