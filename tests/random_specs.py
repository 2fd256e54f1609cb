"""Random valid specs, on the tables of `tests.passes.models`."""

import random

from tests.passes.models import spec

# The dims of a prior, and a look-up that gives one value for each row.
LOOK_UPS = {
    "g": "{}[g]",
    "h": "{}[h]",
    "t": "{}",
    "k": "(X @ {})",
    "one": "sum({})",
    "time": "{}[at]",
    "area": "{}[site]",
    "g, h": "{}[g, h]",
    "h, k": "{}[h, pick]",
    "g, side": "({0}[g, 1] + {0}[g, 2] * x)",
    "side, g": "sum({}[:, g] * x ** side, side)",
    "h, g, side": "{}[h, g, 2]",
    "h, time": "{}[h, at]",
}
# In a template, R is any number, P a positive one and U one from 0 to 1.
REAL = [
    *["Normal(R, P)"] * 4,
    *("StudentT(2 + P, R, P)", "Cauchy(R, P)", "Laplace(R, P)", "Logistic(R, P)", "Gumbel(R, 1 + P)"),
    *("SkewNormal(R, P, R)", "Mixture([0.3, 0.7], [Normal(R, P), Laplace(R, P)])"),
]
POSITIVE = [
    *("HalfNormal(P)", "HalfCauchy(P)", "HalfStudentT(3, P)", "Exponential(P)", "LogNormal(R, 0.5)"),
    *("Gamma(P, P)", "Gamma(P, mu=P)", "InverseGamma(P, P)", "Weibull(1.5, P)"),
    "Truncated(Normal(R, P), lower=0)",
]
UNIT = ["Beta(P, P)", "Beta(mu=U, kappa=P)", "Uniform(0, 1)", "Truncated(Laplace(R, P), lower=0, upper=1)"]
BOUNDED = ["Flat()", "VonMises(R, P)", "Uniform(-P, P)", "Pareto(3, P)", "Truncated(Normal(R, P), upper=R)"]
JOINT = ["ZeroSumNormal(P)", "Dirichlet(P)", "Ordered(Normal(R, P))", "Ordered(Gamma(2, P))", "Horseshoe(P)"]
SERIES = ["RandomWalk(P)", "RandomWalk(P, first=Normal(R, P))", "AR(U - 0.5, P)"]
FUNCTIONS = ["GP(x, ExpQuad(P, 0.6))", "HSGP(pos, Matern52(P, P), m=3)", "Spline(pos, P, k=5)"]
OUTCOMES = {
    "y": [*REAL, "Censored(Normal(R, P), right=hit)", "Truncated(Normal(R, P), lower=-4 - P)"],
    "r": ["Normal(R, P)", "LogDensity(-abs(r - R) / P)", "Censored(Logistic(R, P), until=stop)"],
    "gappy": ["Normal(R, P)", "StudentT(4, R, P)"],
    "gappy_pos": [*POSITIVE, "Censored(LogNormal(R, P), left=hit)"],
    "share": UNIT,
    "hit": ["Bernoulli(U)", "Bernoulli(logit=R)"],
    "n": [
        *("Poisson(P)", "Poisson(log=R)", "NegativeBinomial(P, P)", "NegativeBinomial(log=R, alpha=P)"),
        *("Binomial(m, U)", "Binomial(m, logit=R)", "BetaBinomial(m, P, P)", "Hurdle(U, Poisson(P))"),
        *("ZeroInflated(U, NegativeBinomial(P, 2))", "Truncated(Poisson(P), upper=4)"),
    ],
    "amount": ["Hurdle(U, LogNormal(R, P))", "ZeroInflated(U, Gamma(P, P))"],
    "grade": ["OrderedLogistic(R, cuts)", "OrderedProbit(R, cuts)"],
    "pick": ["Categorical(logit=k * R / 3)", "Categorical(softmax(k * R / 3, k))"],
    "Y": [
        "Normal(R * side, P)",
        "MvNormal(R, sigma=P, corr=link)",
        "MvStudentT(4, [R, 0], [[2, 1], [1, 3]])",
    ],
    "C": ["Multinomial(logit=[R, R])"],
}
EXPRESSIONS = {
    "R": [
        *["(R + R)", "(R + R * D)", "(R - D * R + R)"] * 3,
        *("(R - R)", "(-R)", "(R / 2)", "(R * U)", "tanh(R)", "log(P)", "sin(R)", "U ** 2", "erf(R)"),
        *("where(D > 0, R, R)", "maximum(R, R)", "logaddexp(R, R)", "logit(U)", "(R / (1 + P))"),
    ],
    "P": ["exp(tanh(R))", "(0.3 + softplus(R))", "(P + P)", "(2 * P)", "sqrt(P)", "(P * (0.5 + U))"],
    "U": ["inv_logit(R)", "normal_cdf(tanh(R))", "(1 - U)", "(U * U)"],
}
NUMBERS = {"R": ["0", "1", "-0.5"], "P": ["1", "1.5", "two"], "U": ["0.4"], "D": ["1", "0.5"]}
COLUMNS = {"R": ["x", "standardize(m)"], "P": ["(m / 4)"], "U": [], "D": ["x", "z", '(h == "p")', "log(m)"]}


class _Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.priors, self.deterministics = [], []
        # What is at hand of each kind, by its dims.
        self.atoms = {"": {kind: [] for kind in NUMBERS}, "t": {kind: [] for kind in NUMBERS}}

    def fill(self, template, dims, depth):
        """Each capital that stands alone becomes an expression, with no dims but `dims`."""
        padded = f" {template} "
        return "".join(
            self.expression(each, dims, depth)
            if each in NUMBERS and not (a + b).strip("()[],*/+->= ")
            else each
            for a, each, b in zip(padded, template, padded[2:], strict=False)
        )

    def expression(self, kind, dims, depth):
        rng = self.rng
        if depth and kind != "D" and rng.random() < 0.65:
            return self.fill(rng.choice(EXPRESSIONS[kind]), dims, depth - 1)
        known = NUMBERS[kind] + (COLUMNS[kind] * 2 if dims == "t" else [])
        unknown = self.atoms[""][kind] + (self.atoms.get(dims, {}).get(kind, []) if dims else [])
        return rng.choice(unknown if unknown and rng.random() < 0.8 else known)

    def offer(self, kind, dims, atom):
        self.atoms.setdefault(dims, {each: [] for each in NUMBERS})[kind].append(atom)

    def add_scalar(self, name):
        kind, templates = self.rng.choice([("R", REAL), ("R", REAL + BOUNDED), ("P", POSITIVE), ("U", UNIT)])
        self.priors.append(f"{name}: {self.fill(self.rng.choice(templates), '', 0)}")
        self.offer(kind, "", name)

    def add_vector(self, name):
        rng = self.rng
        dims = rng.choice(list(LOOK_UPS))
        kind, templates = rng.choice([("R", REAL), ("R", REAL), ("P", POSITIVE), ("R", BOUNDED + UNIT)])
        given = rng.choice(dims.split(", "))
        if rng.random() < 0.5:
            special = {
                "time": SERIES,
                "area": ["ICAR(n1, n2, P)", "ICAR(n1, n2)"],
                "side": ["MvNormal(R, sigma=P, corr=link)", "MvNormal(R, [[2, 1], [1, 1 + P]])"],
                "t": FUNCTIONS,
            }
            kind, templates, given = "R", special.get(dims.split(", ")[-1], JOINT), ""
        option = rng.choice(["", "", "", "", " | centered: true", " | centered: false"])
        self.priors.append(f"{name}[{dims}]: {self.fill(rng.choice(templates), given, 1)}{option}")
        if dims != "t":
            self.offer(kind, dims, name)
        self.offer("R" if dims in ("k", "g, side", "side, g") else kind, "t", LOOK_UPS[dims].format(name))

    def likelihoods(self):
        rng, entries = self.rng, []
        for column in rng.sample(list(OUTCOMES), rng.choice([1, 1, 1, 2, 3])):
            dist = self.fill(rng.choice(OUTCOMES[column]), "t", rng.choice([0, 1, 2]))
            entries.append(f"{column}: {dist}{rng.choice(['', '', ' | weights: w'])}")
            if column.startswith("gappy"):
                self.offer("R", "t", column)
            elif column == "y":
                self.offer("R", "t", "lag(y)")
        return entries


def random_spec(seed):
    writer = _Writer(seed)
    for name in "abcd"[: writer.rng.randint(2, 4)]:
        writer.add_scalar(name)
    for name in "uvq"[: writer.rng.randint(0, 3)]:
        writer.add_vector(name)
    eta = writer.fill("R + R * D + R", "t", 1)
    writer.atoms["t"]["R"] += ["eta"] * 3
    likelihoods = "; ".join(writer.likelihoods())
    extras = {"cuts": "cuts[cut]: Ordered(Normal(0, 2))", "link": "link[side, side]: LKJ(2)"}
    used = likelihoods + "".join(writer.priors)
    priors = writer.priors + [entry for name, entry in extras.items() if name in used]
    return spec("; ".join(priors), likelihoods, f"eta: {eta}")
