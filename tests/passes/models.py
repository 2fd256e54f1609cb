"""Small models that reach every branch of the passes, on tables with awkward rows."""

import numpy as np

from specc.passes.pipeline import rewrite
from tests.lower.helpers import lowered

HEAD = """
constants: {two: 2}
data:
  t:
    columns:
      X[k]: [x, z, x * z]
      Y[side]: [y, r]
      C[side]: [n, m]
      twin: y
  edges: edges.csv
coords:
  k: 3
  side: 2
  term: [level, slope]
  one: 1
  cut: 3
  area: 6
  time: 5
  many: 260
"""


def tables(seed=0, rows=24):
    """Predictors repeat, the group `d` has one member, some weights are zero and some cells empty."""
    rng = np.random.default_rng(seed)

    def of(*values):
        return rng.permutation(np.resize(values, rows))

    def with_gaps(values):
        values[[2, 7]] = np.nan
        return values

    columns = {
        "x": of(-1.0, 0.5, 1.0),
        "z": of(0.0, 1.0),
        "g": [*np.resize(list("abc"), rows - 1).tolist(), "d"],
        "h": of("p", "q").tolist(),
        "at": of(1, 2, 3, 4, 5),
        "site": of(1, 2, 3, 4, 5, 6),
        "unit": of(1, 7, 260),
        "y": rng.normal(size=rows),
        "r": rng.normal(size=rows),
        "pos": rng.gamma(3, 0.5, rows),
        "share": rng.beta(2, 2, rows),
        "hit": of(0, 1),
        "n": of(0, 0, 1, 3),
        "m": of(3, 4, 6),
        "grade": of(1, 2, 3, 4),
        "pick": of(1, 2, 3),
        "w": of(0.0, 1.0, 2.5),
        "nil": np.zeros(rows),
        "amount": of(0.0, 0.7, 2.0),
        "stop": of(np.nan, 9.0),
        "gappy": with_gaps(rng.normal(size=rows)),
        "gappy_pos": with_gaps(rng.gamma(3, 0.5, rows)),
    }
    # Two connected parts, and area 6 alone.
    return {"t": columns, "edges": {"n1": [1, 2, 1, 4], "n2": [2, 3, 3, 5]}}


def spec(priors, likelihoods="", deterministics=""):
    """Entries are separated by `;`, and the options of one by `|`."""

    def entry(text, key):
        name, _, rest = text.strip().partition(": ")
        value, *options = rest.split(" | ")
        return f"  '{name}':\n    {key}: '{value}'\n" + "".join(f"    {each}\n" for each in options)

    sections = {"priors": priors, "deterministics": deterministics, "likelihoods": likelihoods}
    return HEAD + "".join(
        f"{name}:\n" + "".join(entry(each, "value" if name[0] == "d" else "dist") for each in text.split(";"))
        for name, text in sections.items()
        if text
    )


def model_of(text, **options):
    return lowered(text, **tables(**options)).model


def optimized(name, **options):
    return rewrite(model_of(SPECS[name], **options))


def notes(model, stage):
    return " ".join(note.text for note in model.notes if note.stage == stage)


A, B, S = "a: Normal(0.5, 2)", "b: Normal(0.2, 1.5)", "s: HalfNormal(1.5)"
AB, NOISE = f"{A}; {B}", "sigma: Exponential(1.5)"
U = f"{S}; u[g]: Normal(0.1, s)"
LKJ = "R[term, term]: LKJ(2); tau[term]: HalfNormal(1.5)"
SLOPES = 'y: Normal(v[g, "level"] + v[g, "slope"] * x, sigma)'


def _effect(prior, use="u[g]"):
    return spec(f"{A}; {S}; {NOISE}; {prior}", f"y: Normal(a + {use}, sigma)")


def _outcome(likelihood, priors=""):
    return spec(f"{AB}; {U}{priors and '; '}{priors}", likelihood, "eta: a + b * x + u[g]")


SPECS = {
    "walk of uneven steps": spec(
        "s: HalfNormal(1); w[time]: RandomWalk(s * sqrt(time))", "y: Normal(sum(w), 1)"
    ),
    "many scalar effects": spec(
        "s: HalfNormal(1); " + "; ".join(f"b{n}: Normal({n % 2}, {1 + n % 3} * s)" for n in range(26)),
        f"y: Normal({' + '.join(f'b{n} * sin({n} * x)' for n in range(26))}, 2)",
    ),
    # Regressions.
    "qr": spec(f"{AB}; {NOISE}", "y: Normal(a + b * x + 2 * z, sigma)"),
    "qr with weights": spec(f"{AB}; {NOISE}", "pos: LogNormal(a - b * x / 3, sigma * m) | weights: w"),
    "qr of matrices": spec(f"{A}; c[k]: Normal(0, 2); d[side]: Flat()", "y: Normal(a + X @ c + C @ d, 2)"),
    "sum of products": spec("c[k]: Laplace(0, 2)", "y: StudentT(4, sum(c * x ** k, k), 2)"),
    "known mean": spec(NOISE, "y: Normal(x, sigma)"),
    "varying noise": spec(f"{AB}; s[h]: HalfNormal(2)", "y: Normal(a + b * x, s[h]) | weights: w"),
    "summed noise": spec(f"{AB}; {S}", "y: Normal(a, s + z * exp(b))"),
    "all weights zero": spec(f"{AB}; {U}", "y: Normal(a + u[g], s) | weights: nil; n: Poisson(log=b)"),
    "no likelihood": spec(f"{AB}; {U}"),
    "literal look-up": spec("c[k]: Normal(0, 2)", "y: Normal(c[2] + c[two] * x + c[3] ** 2, 2)"),
    "unused": spec(f"{AB}; {U}", "y: Normal(a, 2)", "d: exp(b); e: 3; f: log(m)"),
    # Hierarchical priors.
    "crossed": _effect("u[g]: Normal(0, s); v[h]: StudentT(4, a, 2 * s)", "u[g] + v[h]"),
    "nested": _effect("v[h]: Normal(a, s); u[h, g]: Logistic(v, s)", "u[h, g]"),
    "centred": _effect("u[g]: Normal(0, s) | centered: true"),
    "non-centred": _effect("u[g]: Cauchy(0, s) | centered: false"),
    "by hand": _effect("u[g]: Normal(0, 1)", "s * u[g]"),
    "scalar effect": _effect("u: Gumbel(a, s)", "u * x"),
    "one element": _effect("u[one]: Normal(0, s)", "sum(u) * x"),
    "log-normal effect": _effect("u[g]: LogNormal(a, s)"),
    "effect on a scale": _effect("v[g]: LogNormal(0, s); u[g]: Normal(0, v)"),
    "effect on the noise": spec(f"{A}; {U}", "y: Normal(a + u[g], exp(mean(u)))"),
    "row effect": _effect("u[t]: Normal(0, s)", "u"),
    "row effect with gaps": spec(f"{S}; u[t]: Normal(0, s)", "gappy: Normal(9 + u, 2); n: Poisson(9 + u)"),
    "row effect with weights": spec(f"{S}; u[t]: Normal(0, s)", "hit: Bernoulli(logit=u) | weights: w"),
    "wide": _effect("u[many]: Normal(0, s); v[g]: Normal(0, s)", "u[unit] + v[g]"),
    "terms": spec(f"{NOISE}; tau[term]: HalfNormal(2); v[g, term]: StudentT([3, 5], 0, tau)", SLOPES),
    "terms first": _effect("tau[h]: HalfNormal(2); u[h, g, side]: Normal(a, tau)", "u[h, g, 2]"),
    "transposed": _effect("q[h, g]: HalfNormal(2); u[g, h]: SkewNormal(0, q, a)", "u[g, h] * q[h, g]"),
    "correlated": spec(
        f"{NOISE}; {LKJ}; c[term]: Flat(); v[g, term]: MvNormal(c, sigma=tau, corr=R)", SLOPES
    ),
    "correlated twice": _effect(f"{LKJ}; u[g, h, term]: MvNormal(0, sigma=s, corr=R)", 'u[g, h, "slope"]'),
    "correlated vector": _effect("R[k, k]: LKJ(1.5); u[k]: MvNormal(a, sigma=s, corr=R)", "X @ u"),
    "student vectors": _effect(f"{LKJ}; u[g, term]: MvStudentT(4, 0, sigma=tau, corr=R)", 'u[g, "slope"]'),
    "covariance": _effect("u[g, side]: MvNormal(a, [[s + 1, 0.5], [0.5, 2]])", "u[g, 1]"),
    "gp": _effect("u: GP(x, ExpQuad(s, 0.7))", "u"),
    "hsgp": _effect("u: HSGP(x, Matern32(s, 0.7), m=4)", "u"),
    "spline": _effect("u: Spline(pos, s, k=5)", "u"),
    "horseshoe": _effect("u[k]: Horseshoe(s)", "X @ u"),
    "walk": _effect("u[time]: RandomWalk(s)", "u[at]"),
    "walks": _effect("u[h, time]: RandomWalk(s, first=Normal(a, s))", "u[h, at]"),
    "positive walk": _effect("u[time]: RandomWalk(s, first=Normal(0, 2)) | centered: true", "u[at]"),
    "short walk": _effect("u[one]: RandomWalk(s, first=Normal(0, 2))", "sum(u)"),
    "autoregression": _effect("rho: Uniform(-1, 1); u[h, time]: AR(rho, s)", "u[h, at]"),
    "autoregressions": _effect("rho[h]: Uniform(-1, 1); u[h, time]: AR(rho, s)", "u[h, at]"),
    "zero sum": _effect("u[h, g]: ZeroSumNormal(s)", "u[h, g]"),
    "areas": _effect("u[area]: ICAR(n1, n2, s)", "u[site]"),
    "areas by hand": _effect("u[area]: ICAR(n1, n2)", "s * u[site]"),
    # Supports.
    "fixed zero sum": _effect("u[g]: ZeroSumNormal(2)"),
    "fixed areas": _effect("u[h, area]: ICAR(n1, n2)", "u[h, site]"),
    "simplex": _effect("u[h, g]: Dirichlet(s + 1)", "u[h, g]"),
    "ordered": _effect("u[h, k]: Ordered(Normal(a, 2))", "u[h, pick]"),
    "ordered above": _effect("u[k]: Ordered(HalfNormal(2))", "u[pick]"),
    "ordered below": _effect("u[k]: Ordered(Truncated(Normal(0, 2), upper=a))", "u[pick]"),
    "ordered between": _effect("u[k]: Ordered(Beta(2, 3))", "u[pick]"),
    "moving bounds": _effect("u[g]: Uniform(a, a + s); v: Pareto(3, s)", "u[g] * v"),
    "truncated": _effect("u[g]: Truncated(Normal(0, 2), lower=a); v: VonMises(0.3, 2)", "u[g] * v"),
    "angles": _effect("v: VonMises(a, 2); u[g]: VonMises(v, s)", "cos(u[g] + x)"),
    "custom prior": _effect("u[g]: LogDensity(-abs(u - a) / s); v: LogDensity(-v ** 2, lower=1)", "u[g] * v"),
    "one share": _effect("u[one]: Dirichlet(2); v[one]: ZeroSumNormal(s)", "sum(u + v)"),
    "one correlation": _effect("R[one, one]: LKJ(2); u[g, one]: MvNormal(0, sigma=s, corr=R)", "u[g, 1]"),
    # Likelihoods.
    "bernoulli": _outcome("hit: Bernoulli(logit=eta) | weights: w"),
    "linked": _outcome("n: Binomial(m, inv_logit(eta))"),
    "counts": _outcome("n: NegativeBinomial(log=eta, alpha=s); m: Poisson(exp(eta) * pos)"),
    "guarded": _outcome("n: Poisson(9 + eta)"),
    "zeros": _outcome(
        "n: ZeroInflated(p, Poisson(log=eta)); amount: Hurdle(p, Gamma(2, s))", "p: Beta(2, 2)"
    ),
    "censored": _outcome("pos: Censored(Weibull(s, exp(eta)), right=hit) | weights: w"),
    "intervals": _outcome("y: Censored(Normal(eta, s), until=stop)"),
    "censored beyond a bound": _outcome("y: Censored(Uniform(-9 - s, 1 + s), left=y > 0)"),
    "truncated outcome": _outcome("pos: Truncated(Normal(eta, s), lower=-exp(b))"),
    "mixture": _outcome(
        "y: Mixture(p, Normal(eta + c, s))", "p[k]: Dirichlet(2); c[k]: Ordered(Normal(0, 2))"
    ),
    "listed mixture": _outcome("y: Mixture([p, 1 - p], [Normal(eta, s), Laplace(0, 2)])", "p: Beta(2, 2)"),
    "ordinal": _outcome("grade: OrderedLogistic(eta, c)", "c[cut]: Ordered(Normal(0, 2))"),
    "categorical": _outcome("pick: Categorical(logit=c * eta)", "c[k]: Normal(0, 2)"),
    "shares": _outcome("pick: Categorical(p[h])", "p[h, k]: Dirichlet(2)"),
    "matrix": _outcome("Y: Normal(eta + c, s) | weights: w", "c[side]: Normal(0, 2)"),
    "vectors": _outcome("Y: MvNormal(eta, sigma=s, corr=R)", "R[side, side]: LKJ(2)"),
    "maxima": _outcome("y: GEV(eta, s, xi)", "xi: Uniform(-0.05, 0.1)"),
    "hazards": _outcome("pos: Censored(Cox(eta, base), right=hit) | weights: w", "base[time]: Dirichlet(2)"),
    "stratified hazards": _outcome(
        "gappy_pos: Truncated(Cox(eta + X @ c, base[h]), lower=0.01)",
        "base[h, time]: Gamma(2, s); c[k]: Normal(0, 1)",
    ),
    "matrix for each group": _outcome("Y: MvNormal(eta, sigma=s, corr=R[h])", "R[h, side, side]: LKJ(2)"),
    "known covariance": _outcome(
        "y: Normal(eta + c[1], 2)", "c[side]: MvNormal(1, s ** 2 * [[2, 1], [1, 3]])"
    ),
    "multinomial": _outcome("C: Multinomial(logit=[eta, 0])"),
    "custom": _outcome("y: LogDensity(-abs(y - eta) / s - log(s))"),
    "gp outcome": _outcome("gappy: GP(x, ExpQuad(s, 2), mu=eta, noise=0.5)"),
    "empty cells": _outcome("gappy: Normal(eta, s)"),
    "lags": _outcome("y: Normal(eta + b * lag(y, by=h), s)"),
    "imputed": _outcome("gappy: Normal(eta, s); hit: Bernoulli(logit=a + b * gappy)"),
    "imputed positive": _outcome("gappy_pos: Gamma(2, s); y: Normal(eta + b * gappy_pos, 2)"),
    "one column twice": _outcome("y: Normal(eta, s); twin: Cauchy(a, 2)"),
    # Names that the passes would choose themselves.
    "taken names": spec(
        f"{S}; coefficients[g]: Normal(0, s); coefficients_[g]: Normal(0, s); u[g]: Normal(0, s);"
        "u_[g]: Normal(0, s); u_z: Normal(0, 2); u_standard: Normal(0, 2); coefficients_z: Flat()",
        "y: Normal(coefficients[g] + coefficients_[g] + u[g] + u_[g] + u_z + u_standard * coefficients_z, 2)",
    ),
    "taken by a term": spec(
        f"{NOISE}; tau[term]: HalfNormal(2); v[g, term]: Normal(0, tau); v_slope[g]: Normal(0, sigma)",
        f"{SLOPES}; r: Normal(v_slope[g], 2)",
    ),
    "taken by a factor": spec(
        f"{LKJ}; R_free: Normal(0, 2); R_cholesky: Normal(0, 2); v[term]: MvNormal(0, sigma=tau, corr=R)",
        'y_is_valid: Normal(v["level"] + R_free * R_cholesky, 2)',
    ).replace("twin:", "y_is_valid:"),
}
