import numpy as np
import pandas as pd
import pytest

import specc
from tests.fits import made_up

CALLS = {
    "load_fit": lambda fit, x: specc.load_fit(x),
    "copy_example": lambda fit, x: specc.copy_example("poly", x),
    "levels": lambda fit, x: specc.init(pd.DataFrame({"y": [1, 2]}), "y ~ 1", table=x, levels=x),
    "compare": lambda fit, x: specc.compare([fit, x]),
    "by": lambda fit, x: specc.compare([fit, fit], by=x),
    "at": lambda fit, x: fit.model.simulate(x),
    "save": lambda fit, x: fit.save(x),
    "report": lambda fit, x: fit.report(x),
    "summary": lambda fit, x: fit.summary(x),
    "draws": lambda fit, x: fit.draws(x),
    "evidence": lambda fit, x: fit.evidence(x),
    "out": lambda fit, x: fit.predict(out=x),
    "var": lambda fit, x: fit.predict(var=x),
    "grid": lambda fit, x: fit.predict(grid=x),
    "table": lambda fit, x: fit.predict({1: x}),
}


@pytest.mark.parametrize("wrong", [3, [[1]], np.arange(3)], ids=["number", "lists", "array"])
@pytest.mark.parametrize("call", CALLS)
def test_an_argument_of_a_wrong_type_is_a_mistake(call, wrong, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(specc.SpeccError):
        CALLS[call](specc.Fit(made_up()), wrong)
    assert not list(tmp_path.iterdir())
