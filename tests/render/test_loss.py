import numpy as np
import pytest

from specc.render.loss import loss_plot


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("loss", [[1.0], [np.inf, np.nan], np.geomspace(1e12, 3, 10_000)])
def test_any_loss_is_drawn(loss):
    assert loss_plot(np.array(loss)).startswith(b"\x89PNG")
