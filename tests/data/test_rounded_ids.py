import numpy as np
import pandas as pd
import pytest

from specc.data.cells import Conventions
from specc.data.frames import read_frame
from specc.errors import DataError


def table(ids):
    return read_frame({"id": ids}, "the table", Conventions())


@pytest.mark.parametrize("large", [2.0**53, -1e17, 1e18])
@pytest.mark.parametrize("stored", [list, np.array, pd.Series, lambda ids: list(map(str, ids))])
def test_a_large_float_is_a_number_but_no_label(large, stored):
    ids = table(stored([1.0, large]))
    assert ids.numbers("id").tolist() == [1, large]
    with pytest.raises(DataError, match=r"(?s)float of 2\^53 or more.*row 2.*Int64"):
        ids.labels("id")


@pytest.mark.parametrize("normalise", [True, False])
def test_a_large_float_finds_no_fitted_id(normalise):
    fitted = read_frame({"id": 10**18 + np.arange(3)}, "the fit", Conventions(normalise=normalise))
    for changed in (fitted.concat(table([1e18])), fitted.with_column("id", 1e18)):
        with pytest.raises(DataError, match=r"float of 2\^53"):
            changed.labels("id")


@pytest.mark.parametrize("ids", [[2.0**53 - 1, 1.0], [10**18, 10**18 + 1], ["7E20", "12e345"]])
def test_exact_ids_are_labels(ids):
    assert len(table(ids).labels("id").distinct) == 2
