"""Input past a limit is refused by a process that has little memory and processor time."""

import json
import os
import subprocess
import sys

import pytest

from specc.spec import parse_spec

ROWS = "data: {t: {values: {y: [1, 2], x: [1, 2]}}}\n"
MODEL = ROWS + "constants: {c: 1}\npriors:\n  a: Normal(0, c)\nlikelihoods:\n  y: Normal(a, 1)\n"
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(25))


def prior(line, coords="{}"):
    return f"{ROWS}coords: {coords}\npriors:\n  {line}\n"


CASES = {
    "spec": ("#" * 20_000_000, "check", "1,000,000 characters"),
    "aliases": (LAUGHS, "check", "1,000 aliases"),
    "nesting": ("a: " + "[" * 500_000, "check", "32 levels"),
    "one long expression": (prior(f"a: Normal({'1+' * 490_000}1, 1)"), "check", "100,000 characters"),
    "many expressions": (
        "deterministics:\n" + "".join(f"  d{i}: {'1+' * 400}1\n" for i in range(1_000)),
        "check",
        "100,000 characters",
    ),
    "mistakes": ("deterministics:\n" + "".join(f"  a{i}: b{i}\n" for i in range(7_000)), "check", "`b0`"),
    "depth": (prior(f"a: Normal({'(' * 20_000}1{')' * 20_000}, 1)"), "check", "100 levels"),
    "labels": (prior("a[k]: Normal(0, 1)", "{k: 1e15}"), "check", "10,000,000"),
    "prior": (prior("a[j, k]: Normal(0, 1)", "{j: 1e6, k: 1e6}"), "check", "10,000,000"),
    "outer product": (
        prior("a: Normal(sum(sum(j * k, j), k), 1)", "{j: 1e6, k: 1e6}"),
        "check",
        "200,000,000",
    ),
    "matrix": (prior("R[k, k]: LKJ(2)", "{k: 1e5}"), "check", "the limit is"),
    "basis": (prior("f: HSGP(x, ExpQuad(1, 1), m=1e9)"), "check", "5,000"),
    "draws": (MODEL, "run --draws 1e9", "limit of 8 GB"),
    "chains": (MODEL, "run --chains 1e6", "limit of 1,000"),
    "tuning": (MODEL, "run --tune 1e30", "to 10,000,000"),
    "sweep": (MODEL, "run --sweep c=1..999999999999", "limit of 1,000"),
    "simulated draws": (MODEL, "simulate --draws 1e12", "limit"),
    "simulations": (MODEL, "calibrate --simulations 1e12", "10,000"),
}

CAPPED = """
import contextlib, io, json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from specc.cli import invoke
for arguments in json.loads(sys.argv[1]):
    with contextlib.redirect_stderr(io.StringIO()) as said:
        print(json.dumps([invoke(arguments), said.getvalue()]), flush=True)
"""


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    pytest.importorskip("resource")
    folder, commands = tmp_path_factory.mktemp("limits"), []
    for name, (text, command, _) in CASES.items():
        (folder / f"{name}.yaml").write_text(text)
        commands.append([*command.split(), f"{name}.yaml"])
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, json.dumps(commands)],
        cwd=folder,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each thread reserves memory
        stdout=subprocess.PIPE,
        timeout=300,
    )
    return dict(zip(CASES, map(json.loads, done.stdout.splitlines()), strict=False))


@pytest.mark.parametrize("name", CASES)
def test_it_is_refused_within_the_caps(refusals, name):
    status, said = refusals[name]
    assert (status, CASES[name][2] in said) == (2, True), said


def test_tables_labels_and_descriptions_do_not_count_as_expressions():
    labels = ", ".join(f"a long label of number {number}" for number in range(5_000))
    text = f"description: {labels}\ndata: {{t: {{values: {{g: [{labels}]}}}}}}\ncoords: {{g: [{labels}]}}"
    assert len(parse_spec(text).tables["t"].values["g"]) == 5_000
