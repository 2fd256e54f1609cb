import numpy as np

import specc
from specc.evaluate.space import FlatSpace
from tests.scaffold.helpers import FRAME, RNG, sections


def test_coefficients_mean_what_they_do_in_a_formula():
    model = specc.init(FRAME, 'y ~ x * C(b, ref="yes") + I(-z^2) + offset(2 * z)').load()
    space = FlatSpace(model.lowered.model)
    names = ["Intercept", "b_x", "b_b", "b_x_b", "b_z_2", "mu"]
    found = space.variables(names, RNG.normal(size=(1, space.size)))
    a, bx, bb, bxb, bz, mu = (found[name].squeeze() for name in names)
    x, z, no = FRAME.x, FRAME.z, FRAME.b == "no"
    np.testing.assert_allclose(mu, a + bx * x + bb * no + bxb * x * no - bz * z**2 + 2 * z)


def test_two_intercepts_for_one_group_are_pointed_out(capsys):
    specc.init(FRAME, "y ~ (1 | g) + (x | g)")
    assert "`g` gets 2 intercepts" in capsys.readouterr().err


def test_groups():
    assert "cor_g[g_effect, g_effect]" in sections("y ~ (x | g)")["priors"]
    assert sections("y ~ (x || g)")["priors"]["u_g[g, g_effect]"] == "Normal(0, sd_g)"
    assert "u_g_x[g] * x" in sections("y ~ (0 + x | g)")["deterministics"]["mu"]
    assert sections("y ~ (1 | g/inner)")["deterministics"]["mu"] == "Intercept + u_g[g] + u_inner[inner]"
    assert sections("y ~ (1 | g/a)")["deterministics"]["mu"] == "Intercept + u_g[g] + u_g_a[g, a]"


def test_priors_follow_the_units():
    def scales(frame):
        priors = sections("y ~ x", frame=frame)["priors"]
        return np.array([float(priors[name].split()[-1][:-1]) for name in ("level", "b_x", "sigma")])

    sd = FRAME.y.std()
    np.testing.assert_allclose(scales(FRAME), [2.5 * sd, 2.5 * sd / FRAME.x.std(), sd], rtol=0.06)
    rescaled = FRAME.assign(y=FRAME.y * 1e8, x=FRAME.x * 1e-8)
    np.testing.assert_allclose(scales(rescaled) / scales(FRAME), [1e8, 1e16, 1e8])
