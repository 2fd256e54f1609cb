import json

import numpy as np
import pandas as pd
import pytest

import specc
from specc.evaluate.expressions import constant

SPEC = """\
data:
  t:
    file: t.csv
    {settings}
priors:
  b: Flat()
  u[g]: Normal(0, 1)
likelihoods:
  y: Normal(b * x + u[g], 0.001)
"""


@pytest.mark.parametrize(
    ("settings", "text", "file"),
    [
        ("", "g,x,y,note\n007,1.5,0,hi\n7,2,0,\n", "t.csv"),
        ("", "g,x,y\n=1+1,1.5,0\nb,2,0\n", "t.parquet"),
        ('decimal: ","\n    header: 2', "Title\ng;x;y\na;1,5;0\nb;2;0\n", "t.parquet"),
        ("columns: {y: log(y)}", "g,x,y\na,1.5,1\nb,2,1\n", "t.csv"),
    ],
)
def test_fake_data_read_back_and_match_the_true_values(cli, tmp_path, settings, text, file):
    (tmp_path / "m.yaml").write_text(SPEC.format(settings=settings))
    (tmp_path / "t.csv").write_text(text)
    done = cli("simulate", "m.yaml", "--at", "b=10", "-o", "fake", "--seed", 1, "--json")
    assert done.status == 0, done.err
    truth = pd.read_csv(tmp_path / "fake/true-values.csv")["value"].to_numpy()
    np.testing.assert_allclose(truth, list(json.loads(done.out)["true_values"].values()))
    model = specc.load(tmp_path / "m.yaml", data={"t": tmp_path / "fake" / file}).lowered.model
    np.testing.assert_allclose(constant(model.likelihoods[0].value), np.add(truth[1:], [15, 20]), atol=0.01)
    assert (tmp_path / "fake/prior-predictive.png").exists()


def test_it_repeats_under_a_seed_and_replaces_nothing_unasked(cli, tmp_path):
    (tmp_path / "m.yaml").write_text(SPEC.format(settings=""))
    (tmp_path / "t.csv").write_text("g,x,y\na,1,0\n")
    command = ("simulate", "m.yaml", "--at", "b=1", "--seed", 1)
    assert cli(*command).out == cli(*command, "-o", "fake").out
    assert "--force" in cli(*command, "-o", "fake").err
    assert "is an input" in cli(*command, "-o", ".", "--force").err
    assert "--at b=VALUE" in cli("simulate", "m.yaml").err
