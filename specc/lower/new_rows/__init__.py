"""What new rows mean: the model of a fit, extended to other rows. These are the rules.

The *rows in hand* of a table are those that were given, or else the fitted ones.

1. One quantity, one set of rows (`dependence.py`). A join runs over its table as given. The totals of a
   quantity that only reports, and that totals a modelled value or holds no parameter, all run over the rows
   in hand. Every other total, and any inside `fitted(...)`, stays as fitted.
2. Nothing given is ignored (`unused.py`). Only what the targets need is lowered, and only its cells are
   demanded (`targets.py`).
3. Rows do not affect each other, except through a lag, a series, a total or a join. New rows follow the
   fitted ones, or update those with their key, and each combination of a grid is a scenario of its own
   (`merge.py`). In a table's order they replace or continue the history, without a gap (`history.py`).
4. An outcome that is predicted never leaks (`outcomes.py`). Its recorded cells serve only as history or as
   the predictor of another outcome, and draws take the place of the empty ones. A deterministic of outcomes
   reads their draws. To score rows, outcomes are instead read as in a fit.
5. A what-if reaches everything downstream. Outcomes that depend on it are drawn anew unless they are held
   (`outcomes.py`), and fitted effects move with their prior (`effects.py`).
6. An unknown label is an error, unless a prior can be drawn for it (`labels.py`).

New labels follow the fitted ones, so the draws of a prior fill its first elements along each dim. A `GP`
likelihood is conditioned on the fitted outcomes (`processes.py`).
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

from specc.data import Table
from specc.errors import Problem, Problems, SpeccError, quoted
from specc.ir.dims import shape_of
from specc.lower.assembly import Lowered, assemble, choose_rows
from specc.lower.driver import lower_entries, reporting, resolve
from specc.lower.new_rows import effects, history, labels, outcomes, unused
from specc.lower.new_rows.dependence import Dependence, applicable, planned, target_groups
from specc.lower.new_rows.merge import Merged, merge
from specc.lower.new_rows.processes import given_fit
from specc.lower.new_rows.provenance import provenance
from specc.lower.new_rows.query import Extended, FittedBlock, Query, WhatIf
from specc.lower.new_rows.targets import answer, rows_to_draw
from specc.lower.priors.likelihoods import observed_rows
from specc.lower.scope import Key, Names, Scope
from specc.lower.scope.frozen import Freezer
from specc.lower.scope.plan import make_plan
from specc.lower.scope.state import Drawn

__all__ = ["Extended", "FittedBlock", "Query", "columns_read", "extend", "predictor_columns", "target_groups"]

_COLUMNS_READ = WeakKeyDictionary[Lowered, dict[tuple[tuple[str, ...], bool], frozenset[Key]]]()


def extend(
    fit: Lowered,
    tables: Mapping[str, Table],
    what_ifs: Mapping[str, WhatIf] = {},
    scoring: bool = False,
    query: Query | None = None,
) -> Extended:
    """The model of `fit` on the rows of `tables`. A what-if names `column` or `table.column`.

    Which cells are drawn anew depends on which rows can be drawn at all, so that takes a second lowering.
    """
    query = query or Query()
    with reporting(fit.spec, tables) as log:
        merged = merge(fit, tables, what_ifs, query, log.problems)
    recorded, anew = _lower(fit, merged, query, scoring, {})
    if not anew:
        return recorded
    names = [column.name for column in anew]
    hold = f"--hold {names[0]} keeps its recorded values instead"
    try:
        drawn, _ = _lower(fit, merged, query, scoring, anew)
    except SpeccError as error:
        reason = Problem(f"that is because {quoted(names)} must be drawn anew for this prediction", help=hold)
        raise type(error).of([*error.problems, reason]) from None
    if any(len(rows) < len(recorded.answered[name]) for name, rows in drawn.answered.items()):
        raise outcomes.read_as_data(names, hold)
    return drawn


def columns_read(fit: Lowered, targets: tuple[str, ...], expected: bool = False) -> frozenset[Key]:
    """By those targets in the fitted rows. It takes a lowering, so it is kept for as long as the fit is."""
    known = _COLUMNS_READ.setdefault(fit, {})
    if (targets, expected) not in known:
        known[targets, expected] = frozenset(extend(fit, {}, query=Query(targets, expected)).reads.columns)
    return known[targets, expected]


def predictor_columns(lowered: Lowered) -> dict[str, list[str]]:
    """The columns of each table's file that a prediction needs: no outcome, weight or mark of censoring."""
    plan = make_plan(Names.of(applicable(lowered.spec, scoring=False), lowered.tables), Problems())
    return {
        table: [name for name in used if Key("column", name, table) in plan.predictors]
        for table, used in lowered.used.items()
    }


def _lower(
    fit: Lowered, merged: Merged, query: Query, scoring: bool, anew: Mapping[Key, Drawn]
) -> tuple[Extended, dict[Key, Drawn]]:
    """The extension in which those cells are drawn anew, and the cells that ought to be."""
    sizes = {name: frame.dim.size for name, frame in fit.rows.items()}
    imputed = {name: cells.rows for name, cells in fit.imputed.items()} | dict(fit.imputed_cells)
    frozen = replace(fit.frozen, sizes=sizes, imputed=imputed, totals=fit.totals)
    with reporting(fit.spec, merged.given) as log:
        inputs = resolve(applicable(fit.spec, scoring), merged.frames, log.problems)
        targets = target_groups(fit, None)[0] if query.targets is None else query.targets
        inputs = replace(planned(inputs, fit, merged, targets), is_marginal=query.is_marginal)
        is_drawing = not scoring or query.draws_history
        drawn = {**outcomes.drawn_if_empty(inputs, fit), **anew} if is_drawing else {}
        scope = lower_entries(replace(inputs, drawn=drawn), Freezer(frozen), log)
        chosen = choose_rows(scope, observed_rows if scoring else rows_to_draw)
        likelihoods = log.problems.attempt(partial(given_fit, scope, fit), chosen)
        log.problems.stop()
        held = outcomes.held(inputs, merged)
        dependence = Dependence(inputs, fit, merged.presets, scope.built.totals.frozen, held)
        history.check(scope, fit, merged, query)
        labels.check_comparisons(scope, fit, merged, query)
        redraw = outcomes.Redraw(scope, dependence, merged, targets)
        found = answer(scope, likelihoods, targets, query, redraw.direct, checks=not scoring)
        wanted = {} if scoring or query.targets is None else redraw.cells(found.undrawable)
        reads = unused.reads(scope, dependence, query, targets, found, redraw.kept)
        doubts = [*unused.mixed_totals(scope, dependence, targets, merged), *unused.unfiltered(scope, merged)]
        doubts += unused.regrouped(scope, dependence, merged)
        lowered = assemble(scope, likelihoods)
        model, moved = effects.followed(scope, dependence, fit, lowered.model, merged)
    messages = tuple(dict.fromkeys(log.messages))
    extended = Extended(
        **vars(replace(lowered, spec=fit.spec, frozen=fit.frozen, model=model, messages=messages)),
        fit=fit,
        query=query,
        fitted=_fitted_blocks(scope, fit) | moved,
        redrawn=frozenset(moved),
        unlabelled=merged.unlabelled,
        answered=found.rows,
        roots=found.roots,
        reads=reads,
        warnings=(*redraw.warnings, *doubts),
        provenance=provenance(scope) if query.traced else None,
    )
    scope.release()
    return extended, wanted


def _fitted_blocks(scope: Scope, fit: Lowered) -> dict[str, FittedBlock]:
    fitted = {prior.name: FittedBlock(prior.name, shape_of(prior.dims)) for prior in fit.model.priors}
    blocks = {}
    for name, owner in scope.built.owners.items():
        # A `GP` or a series that was fitted as a plain prior may become a hidden one when it gains points.
        block = fitted.get(name) or (fitted.get(owner.name) if owner.kind == "prior" else None)
        blocks[name] = block or FittedBlock(None, (0,) * len(scope.built.priors[name].dims))
    return blocks
