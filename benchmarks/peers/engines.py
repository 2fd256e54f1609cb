"""How each peer is driven. An engine is built once, and then samples with any variant and seed.

`sample` returns the draws by name, each of the shape (chain, draw, ...).
`gradient` gives a function that evaluates the log density's gradient once.
"""

import os
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np

STAN = Path(__file__).parent / "stan"


@dataclass(frozen=True)
class Job:
    family: str
    name: str
    tables: dict[str, str]
    priors: list[str]
    chains: int
    draws: int
    tune: int | None = None  # by default, the peer's own choice

    def program(self):
        return getattr(import_module(f"benchmarks.peers.{self.family}_models"), self.name)


class Stanli:
    def __init__(self, job, data):
        import stanli

        data = {key: value + 1 if key.endswith("_id") else value for key, value in data.items()}
        self.job = job
        self.model = stanli.Model(stan_file=str(STAN / f"{job.name}.stan"), data=data, fast_math=True)

    def sample(self, variant, seed):
        job = self.job
        metric = {"diagonal": "diag_e", "dense": "dense_e"}[variant]
        fit = self.model.sample(
            seed=seed,
            chains=job.chains,
            warmup=job.tune or 1_000,
            samples=job.draws,
            metric=metric,
            refresh=0,
        )
        return {name: fit[name].reshape(job.chains, job.draws, -1) for name in job.priors}

    def gradient(self):
        return partial(self.model.log_prob_grad, np.zeros(self.model.n_unconstrained))


class PyMC:
    def __init__(self, job, data):
        import nutpie

        self.job = job
        model, stored = self.build(SimpleNamespace(**data))
        self.compiled = nutpie.compile_pymc_model(model, var_names=stored)
        # The first call imports what builds its result, which is start-up and not sampling.
        nutpie.sample(self.compiled, chains=1, draws=2, tune=10, maxdepth=1, seed=1, progress_bar=False)

    def build(self, data):
        import pymc as pm

        with pm.Model() as model:
            self.job.program()(data)
        return model, self.job.priors

    def sample(self, variant, seed):
        import nutpie

        job, low_rank = self.job, variant == "low-rank"
        options = {"adaptation": "low_rank" if low_rank else "diag"}
        if nutpie.__version__ == "0.16.8":
            options = {"low_rank_modified_mass_matrix": low_rank}
        options |= {"seed": seed, "save_warmup": False, "progress_bar": False}
        trace = nutpie.sample(self.compiled, chains=job.chains, draws=job.draws, tune=job.tune, **options)
        return {name: array.values for name, array in trace.posterior.data_vars.items()}

    def gradient(self):
        compiled = self.compiled
        arrays = [np.ctypeslib.as_ctypes(np.zeros(size)) for size in (compiled.n_dim, compiled.n_dim, 1)]
        return partial(
            compiled.compiled_logp_func.ctypes, compiled.n_dim, *arrays, compiled.user_data.ctypes.data
        )


class Bambi(PyMC):
    """What `fit(inference_method="nutpie")` does, with compiling and sampling apart."""

    def build(self, data):
        model, self.in_spec_terms = self.job.program()(data)
        model.build()
        built = model.backend.model
        effects = [each for each in built.deterministics if "|" in each.name]
        return built, [each.name for each in (*built.free_RVs, *effects)]

    def sample(self, variant, seed):
        return self.in_spec_terms(super().sample(variant, seed))


class NumPyro:
    """One chain on each device, compiled ahead so that sampling can be timed alone."""

    def __init__(self, job, data):
        import numpyro

        numpyro.set_host_device_count(job.chains)
        numpyro.enable_x64()
        numpyro.enable_validation(False)
        import jax

        self.job = job
        self.sizes = {key: value for key, value in data.items() if isinstance(value, int)}
        self.arrays = {key: value for key, value in data.items() if key not in self.sizes}
        self.compiled = jax.pmap(self.chain, in_axes=(0, None)).lower(self.keys(0), self.arrays).compile()

    def model(self, arrays):
        self.job.program()(SimpleNamespace(**self.sizes, **arrays))

    def chain(self, key, arrays):
        from numpyro.infer import MCMC, NUTS

        job = self.job
        kernel = NUTS(self.model, dense_mass=getattr(job.program(), "dense_mass", False))
        mcmc = MCMC(kernel, num_warmup=job.tune or 1_000, num_samples=job.draws, progress_bar=False)
        mcmc.run(key, arrays)
        return mcmc.get_samples()

    def keys(self, seed):
        import jax

        return np.asarray(jax.random.split(jax.random.PRNGKey(seed), self.job.chains))

    def sample(self, variant, seed):
        return {
            name: np.asarray(array) for name, array in self.compiled(self.keys(seed), self.arrays).items()
        }

    def gradient(self):
        import jax
        from numpyro.infer.util import initialize_model, potential_energy

        arrays = jax.device_put(self.arrays)
        point = jax.jit(
            lambda arrays: initialize_model(jax.random.key(0), self.model, model_args=(arrays,))[0].z
        )
        step = jax.jit(jax.value_and_grad(lambda z, arrays: potential_energy(self.model, (arrays,), {}, z)))
        start = point(arrays)
        return lambda: jax.block_until_ready(step(start, arrays))


class Pyro:
    """Its jit traces inside each chain, so that counts as sampling."""

    def __init__(self, job, data):
        import pyro
        import torch

        torch.set_default_dtype(torch.float64)
        torch.set_num_threads(1)
        pyro.enable_validation(False)
        tensors = {
            key: torch.as_tensor(value, dtype=torch.long if key.endswith("_id") else torch.float64)
            for key, value in data.items()
            if not isinstance(value, int)
        }
        self.job, self.model = job, partial(job.program(), SimpleNamespace(**data | tensors))

    def sample(self, variant, seed):
        import pyro
        from pyro.infer import MCMC, NUTS

        pyro.set_rng_seed(seed)
        job, kernel = self.job, NUTS(self.model, jit_compile=True, ignore_jit_warnings=True)
        # Pyro runs its chains one after another unless a core is left over for their parent.
        pyro.infer.mcmc.api.mp.cpu_count = lambda: max(job.chains + 1, os.cpu_count())
        mcmc = MCMC(kernel, job.draws, job.tune, num_chains=job.chains, disable_progbar=True)
        mcmc.run()
        return {name: array.numpy() for name, array in mcmc.get_samples(group_by_chain=True).items()}


ENGINES = {"stanli": Stanli, "pymc": PyMC, "bambi": Bambi, "numpyro": NumPyro, "pyro": Pyro}
