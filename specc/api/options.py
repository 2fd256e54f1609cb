"""Resolves the flags of a fit: those given, then the spec's `inference` section, then the defaults."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from itertools import islice
from pathlib import Path
from typing import Any, TypeGuard

from specc.analysis.fitted import Fitted, stored_variables, variable
from specc.errors import Problem, Source, SpecError, did_you_mean, quoted
from specc.executor.memory import MEMORY_VARIABLE, SAMPLER_STATISTICS, WORKING_COPIES, most_gigabytes
from specc.executor.settings import DRAWS, Settings
from specc.ir.dims import size_of
from specc.ir.nodes import Expr
from specc.ir.traverse import params_in
from specc.lower import Lowered
from specc.passes.discrete.latents import latents_of
from specc.spec import Inference
from specc.spec import document as yaml
from specc.spec.fields import to_number, why_no_number
from specc.spec.validate import Findings, written_keys
from specc.storage import check_room, folder_with_room, is_large

MOST_CHAINS = 1_000

METHODS_OF_FLAG = {
    "chains": ("nuts", "svi", "laplace"),
    "draws": ("nuts", "svi", "laplace"),
    "tune": ("nuts",),
    "target_accept": ("nuts",),
    "retries": ("nuts",),
    "diagnose": ("nuts",),
    "guide": ("svi",),
    "steps": ("svi",),
    "learning_rate": ("svi",),
}
_PYRO_ONLY = {"device": "cuda", "guide": "lowrank"}

Spelling = Callable[..., str]  # `as_keyword` or `as_flag`


@dataclass(frozen=True)
class Options:
    settings: Settings
    keep: tuple[str, ...] = ()
    plots: bool = True
    quiet: bool = False
    sweep: str | None = None


def as_keyword(name: str, value: object = None) -> str:
    return f"`{name}`" if value is None else f"`{name}={value!r}`"


def as_flag(name: str, value: object = None) -> str:
    return f"`--{name.replace('_', '-')}{'' if value is None else f' {value}'}`"


def resolve(inference: Inference, flags: Mapping[str, Any], spell: Spelling = as_keyword) -> Options:
    """Flags that are None count as not given. `spell` says how errors write a flag."""
    given = validated(flags, spell)
    chosen = inference.settings() | given
    method, backend = chosen.get("method", Settings.method), chosen.get("backend", Settings.backend)
    problems = []
    for name, methods in METHODS_OF_FLAG.items():
        # A spec may hold defaults for several methods.
        if method not in methods and chosen.pop(name, None) is not None and name in given:
            help = f"leave it out, or pass {' or '.join(spell('method', each) for each in methods)}"
            problems.append(Problem(f"{spell(name)} does not apply to the method `{method}`", help=help))
    for name, value in _PYRO_ONLY.items():
        if backend != "pyro" and chosen.get(name) == value:
            del chosen[name]
            if name in given or "backend" not in given:
                place = None if name in given else inference.spans.get(name)
                help = f"leave it out, or pass {spell('backend', 'pyro')}"
                problems.append(Problem(f"{spell(name, value)} needs the Pyro backend", place, help))
    if problems:
        raise SpecError.of(problems)
    known = {field.name: chosen[field.name] for field in fields(Settings) if field.name in chosen}
    settings = Settings(**known, optimize=not chosen.get("no_optimize"))
    keep, quiet = chosen.get("keep", ()), chosen.get("quiet", False)
    return Options(settings, keep, not chosen.get("no_plots"), quiet, chosen.get("sweep"))


def validated(flags: Mapping[str, Any], spell: Spelling = as_keyword) -> dict[str, Any]:
    """The flags that are given, read by the same rules as the spec's `inference` section."""
    keys, given, problems = written_keys(Inference), {}, []
    for name, value in flags.items():
        if name not in keys:
            problems.append(Problem(f"{spell(name)} is not an option of a fit", help=_instead(name, keys)))
        elif value is not None:
            findings = Findings()
            read = findings.validate(Inference, {name: _node(value)})
            given[name] = getattr(read, name, None)
            for each in findings.problems:
                help = None if (each.help or "").endswith(" here") else each.help
                meaning = f"`{name}` means: {keys[name][0].lower()}{keys[name][1:].rstrip('.')}"
                problems.append(Problem(f"{spell(name)}: {each.message}", help=help or meaning))
    if problems:
        raise SpecError.of(problems)
    return given


def checked_seed(seed: Any, spell: Spelling = as_keyword) -> int | None:
    return validated({"seed": seed}, spell).get("seed")


def seed_or_default(seed: Any, fitted: Fitted) -> int:
    """By default the fit's own seed, so that repeated calls agree."""
    chosen = None if seed is None else checked_seed(seed)
    return fitted.result.settings.seed or 0 if chosen is None else chosen


def dict_given(name: str, given: object, example: str) -> dict[str, Any]:
    """The argument `name`, which may be left out."""
    if given is not None and not isinstance(given, Mapping):
        raise SpecError(f"`{name}` must be a dict", help=f"write {name}={{{example}}}")
    return {str(key): value for key, value in (given or {}).items()}


def is_several(given: object) -> TypeGuard[Iterable[Any]]:
    return isinstance(given, Iterable) and not isinstance(given, str)


def names_given(given: object) -> tuple[str, ...]:
    """One name of a variable, or several."""
    return tuple(dict.fromkeys(map(str, given if is_several(given) else [given])))


def spell_sweep(sweep: Any) -> Any:
    """`{"degree": range(1, 11)}` in the syntax of `--sweep`."""
    if not isinstance(sweep, Mapping):
        return sweep
    from specc.jobs.values import MOST_MEMBERS

    if len(sweep) != 1:
        raise SpecError("a sweep changes exactly one constant", help="write sweep={'degree': range(1, 11)}")
    ((name, values),) = sweep.items()
    return f"{name}={','.join(map(str, islice(values, MOST_MEMBERS + 1))) if is_several(values) else values}"


def whole_number(value: object, what: str) -> int:
    number = to_number(str(value))
    if number is None or number != int(number):
        help = why_no_number(str(value)) or "give one such as 10"
        raise SpecError(f"the number of {what} must be whole, not `{value}`", help=help)
    return int(number)


def held_variables(lowered: Lowered, options: Options) -> dict[str, Expr]:
    """Those whose draws a fit holds. It checks the names that the options give."""
    for name in options.settings.diagnose:
        if not params_in(variable(lowered.model, name)):
            message = f"`{name}` depends on no prior, so it has no draws to diagnose"
            raise SpecError(message, help="name a prior, or a deterministic that is computed from one")
    return stored_variables(lowered, (*options.keep, *options.settings.diagnose))


def check_size(lowered: Lowered, options: Options, folder: Path | None = None) -> None:
    """Refuses, before any work, draws that would not fit in memory, on disk or in a run's `folder`."""
    settings = options.settings
    if settings.chains > MOST_CHAINS:
        message = f"{settings.chains:,} chains are more than the limit of {MOST_CHAINS:,}"
        raise SpecError(message, help="run fewer chains with more draws")
    sizes = {name: size_of(node.dims) for name, node in held_variables(lowered, options).items()}
    count = 1 if settings.method == "map" else settings.chains * (settings.draws or DRAWS)
    # The sampler has the priors on its own scale. It never sees the discrete ones, which are small integers.
    discrete = {latent.name: latent.dtype.itemsize for latent in latents_of(lowered.model)}
    sampled = sum(sizes[each.name] for each in lowered.model.priors if each.name not in discrete)
    stored = [count * size * discrete.get(name, 8) for name, size in sizes.items()]
    points = 8 * count * sampled
    on_disk = sum(filter(is_large, [points, *stored]))
    held = points + sum(stored) - on_disk
    # nutpie holds statistics of the tuning steps too, in buffers that grow by doubling.
    tuning = settings.chains * (settings.tune or 0) if settings.method == "nuts" else 0
    working = 8 * (count * WORKING_COPIES + (count + 2 * tuning) * SAMPLER_STATISTICS)
    needed = (2 * held + working) // 10**6  # megabytes; a user's xarray of the draws is a second copy
    limit = most_gigabytes()
    if needed > 1_000 * limit:
        largest = max(sizes, key=sizes.__getitem__, default="")
        steps, fewer = (f" and {tuning:,} tuning steps", "lower `--tune`, ") if tuning else ("", "")
        raise SpecError(
            f"{count:,} draws{steps} of {sum(sizes.values()):,} values need {needed / 1_000:,.1f} GB "
            f"of memory, over the limit of {limit:g} GB",
            help=f"{fewer}take fewer draws or store less (the largest variable is `{largest}`), "
            f"or set {MEMORY_VARIABLE} higher",
        )
    if on_disk:
        temporary = folder_with_room(on_disk)
        if folder is not None:
            shared = on_disk * (os.stat(folder).st_dev == os.stat(temporary).st_dev)
            saved = sum(stored) + points * (sampled <= count)
            check_room(folder, saved + shared, "free some, take fewer draws, or choose another `--out`")


def _node(value: Any) -> yaml.Node:
    """A value as if it were typed in a spec."""
    document = yaml.Document(Source("", ""))
    if isinstance(value, list | tuple | set):
        return yaml.Sequence(document, 0, 0, tuple(map(_node, value)))
    return yaml.Scalar(document, 0, 0, str(value), '"')


def _instead(name: str, keys: Mapping[str, str]) -> str:
    if name in ("out", "force"):
        return "save the fit afterwards: fit.save(folder, force=...)"
    return did_you_mean(name, keys) or f"it takes {quoted(keys, most=20)}"
