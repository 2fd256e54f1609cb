"""Frees the trade-off between the means of long crossed effects."""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations

from specc.catalog.formulas import log
from specc.errors import listing
from specc.ir import build
from specc.ir.model import Block, Model
from specc.ir.nodes import Expr, Named, Param
from specc.ir.traverse import Rewriter
from specc.passes.blocks import Tunables
from specc.passes.fields import Field
from specc.passes.substitute import jacobian_factor


def cross(model: Model) -> Model:
    """Adding a number to one effect and taking it from another changes no row, so only the priors resist it.

    Centring element by element misses that. With `direction` the step in z that moves an effect's mean,

        z[k]  =>  z[k] + direction[k] * sum(along[k, j] * direction[j] @ z[j] for j <= k)

    The map is linear and triangular, so it is exact for any constants; the executor tunes them.
    """
    blocks = [block for block in model.blocks if block.is_diagonal and not isinstance(block, Field)]
    if all(earlier.stem in later.parents for earlier, later in combinations(blocks, 2)):
        return model
    sampled, means = model.variables(), dict[str, Expr]()
    values, factors, tuned = dict[str, Expr](), [], {}
    for block in blocks:
        z, tunables = sampled[block.name], Tunables(model, block.stem)
        direction = tunables.add("level_direction", z.dims)
        means[block.stem] = Named(build.dot(direction, z, *z.dims), f"{block.stem}_level")
        along = {stem: tunables.add(f"along_{stem}", ()) for stem in means}
        values[block.name] = z + direction * build.add_all(along[stem] * means[stem] for stem in means)
        stretch = 1 + along[block.stem] * build.total(direction**2, z.dims)
        factors.append(jacobian_factor(f"{block.stem}_level", log(stretch**2) / 2))
        tuned[block.name] = {**block.tunables, **tunables.made}
    model = model.map(Rewriter(lambda node: values.get(node.name, node) if isinstance(node, Param) else node))
    model = replace(
        model,
        factors=(*model.factors, *factors),
        blocks=tuple(replace(each, tunables=tuned.get(each.name, each.tunables)) for each in model.blocks),
    )
    names = listing(dict.fromkeys(f"`{block.label}`" for block in blocks))
    return model.noting("centre", f"{names}: their means trade off, and are sampled jointly.")


def crossed_blocks(model: Model) -> list[Block]:
    return [block for block in model.blocks if "level_direction" in block.tunables]
