import numpy as np
import pytest

import specc
from tests.scaffold.helpers import FRAME


def test_an_infinite_cell_is_named():
    with pytest.raises(specc.DataError, match="`x` is inf"):
        specc.init(FRAME.assign(x=[np.inf, *FRAME.x[1:]]), "y ~ x")


def test_a_stray_word_does_not_turn_numbers_into_a_factor():
    with pytest.raises(specc.DataError, match="`oops` is not a number"):
        specc.init(FRAME.assign(x=["oops", *map(str, FRAME.x[1:])]), "y ~ x")
