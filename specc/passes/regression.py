"""Integrates the coefficients of a Normal linear regression out."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from specc.catalog.formulas import log, sqrt
from specc.cores import one_blas_thread
from specc.errors import listing
from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import Dim
from specc.ir.model import Factor, Likelihood, Model, Prior
from specc.ir.nodes import Expr, Named, Number, Param
from specc.ir.traverse import params_in
from specc.passes.affine import dense_params, linear_part, matrix_rows
from specc.passes.coefficients import Scaled, join_vector, split_vector, total_size
from specc.passes.gaussian import GaussianRows
from specc.passes.latent.shares import by_total_variance, lacks_replicates
from specc.passes.linear import ONE, linear_form
from specc.passes.substitute import STANDARD_NORMAL, Substitution, substitute

WIDE = 100  # predictors. With fewer a gradient costs little, and `decorrelate` whitens them
_MOST_WORK = (
    1e9  # rows times squared columns, where most columns stand for look-ups that `collapse` does for less
)
_COLLINEAR = 1e-9  # of a column's length is left beside the others: under flat priors that is no posterior
_MOST_ERROR = 1e-4  # that rounding may cause, in posterior sds
_LEAST_NOISE = (
    1e-3  # as a share of the outcome's size; assumed for that error, where no residual shows the noise
)


def integrate_wide(model: Model) -> Model:
    """Integrates out the coefficients of each regression on many predictors. See `Regression`."""
    for name in [each.name for each in model.likelihoods]:
        found = Regression.of(model, next(each for each in model.likelihoods if each.name == name))
        # A kernel needs a parameter. With none left, the default method draws exactly and needs no kernel.
        if found and found.predictors > WIDE and len(found.coefficients) < len(model.priors):
            model = found.integrated() or model
    return model


@dataclass(frozen=True)
class Regression:
    """y ~ Normal(F a + X b + W c, sigma), where a is `flat`, c is `kept`, and b ~ Normal(0, scale).

    Let [F, X, W, y] = QR, let U diag(d) V' be the block of R for X, and let u and e be the parts of
    Q'(y - W c) along U and beyond it. Then, for every sigma and scale,

        u ~ Normal(0, sqrt(sigma^2 + scale^2 d^2)),  e ~ Normal(0, sigma)

    are independent, and so are the elements of V'b given them. A gradient no longer reads X.
    """

    model: Model
    likelihood: Likelihood
    free: list[Prior]  # the coefficients that nothing but the mean and their own prior reads
    flat: list[Prior]
    normal: Scaled
    kept: list[Prior]

    @classmethod
    def of(cls, model: Model, likelihood: Likelihood) -> Regression | None:
        """Where the Normal priors have several scales, those that share the commonest are integrated."""
        mu = likelihood.dist.args.get("mu")
        if likelihood.dist.family not in ("Normal", "LogNormal") or mu is None or not linear_part(mu):
            return None
        rest = replace(model, likelihoods=tuple(each for each in model.likelihoods if each is not likelihood))
        beside = (node for node in likelihood.expressions() if node is not mu)
        sigma = likelihood.dist.args["sigma"]
        names, read = params_in(mu), params_in(*rest.density_expressions(), *beside, sigma)
        linear = [prior for prior in model.priors if prior.name in names]
        free = [prior for prior in linear if prior.name not in read and prior.centered is None]
        flat = [prior for prior in free if prior.dist.family == "Flat"]
        normal = Scaled.largest(prior for prior in free if prior.dist.family == "Normal")
        kept = [prior for prior in linear if prior not in flat + normal.priors]
        return cls(model, likelihood, free, flat, normal, kept)

    def ignoring(self, priors: list[Prior]) -> Regression:
        """With those free priors taken as flat."""
        return replace(self, flat=self.flat + priors, kept=[each for each in self.kept if each not in priors])

    @property
    def coefficients(self) -> list[Prior]:
        """Those that are integrated out."""
        return self.flat + self.normal.priors

    @property
    def predictors(self) -> int:
        """How many of them have a column of data."""
        names = params_in(*dense_params(linear_form(self.likelihood.dist.args["mu"])).values())
        return total_size([prior for prior in self.coefficients if prior.name in names])

    def integrated(self) -> Model | None:
        """None if the posterior is improper, or rounding would show, or it would cost more than it saves."""
        columns = total_size(self.coefficients + self.kept)
        if columns > 2 * self.predictors and self.likelihood.dims[0].size * columns**2 > _MOST_WORK:
            return None
        gaussian = GaussianRows.of(self.likelihood.observed())
        if gaussian is None or gaussian.sigma.dims or columns == total_size(self.kept):
            return None
        with np.errstate(all="ignore"), one_blas_thread():
            rotation = _Rotation.of(self._triangle(gaussian), total_size(self.flat), len(self.normal.sds))
            if rotation is None or not self._rounding_error(gaussian, rotation) < _MOST_ERROR:
                return None
        model = substitute(
            replace(
                self.model, likelihoods=tuple(x for x in self.model.likelihoods if x is not self.likelihood)
            ),
            [self._substitution(gaussian, rotation)],
        )
        names = listing(f"`{prior.origin or prior.name}`" for prior in self.coefficients)
        text = (
            f"{names}: integrated out of `{self.likelihood.name}`, and drawn from their Normal conditional."
        )
        model, singular = model.noting("regression", text), rotation.singular
        rows = gaussian.count.sum() - total_size(self.flat)
        if not (len(singular) and lacks_replicates(rows, len(singular))):
            return model
        loading = build.data("loading", (), np.median(singular))
        return by_total_variance(model, loading * self.normal.scale, gaussian.sigma)

    def _triangle(self, gaussian: GaussianRows) -> np.ndarray:
        """R of the weighted rows of [F, X, W, -y], with X in units of the prior."""
        priors, start = self.coefficients + self.kept, 0
        means, sds = self.normal.means, self.normal.sds
        upper, normal = (
            np.empty((0, total_size(priors) + 1)),
            slice(total_size(self.flat), total_size(self.flat) + len(sds)),
        )
        for rows in matrix_rows(build.include(gaussian.mu, gaussian.rows), priors):
            at, start = slice(start, start + len(rows)), start + len(rows)
            rows[:, -1] += rows[:, normal] @ means - gaussian.y[at]
            rows[:, normal] *= sds
            rows *= np.sqrt(gaussian.precision[at, None])
            upper = np.asarray(np.linalg.qr(np.vstack([upper, rows]) if len(upper) else rows, mode="r"))
        return upper

    def _rounding_error(self, gaussian: GaussianRows, rotation: _Rotation) -> float:
        """QR and SVD are exact for a matrix that is off by eps times its norm. This is the effect, in sds."""
        d, u, count = rotation.singular, rotation.along[:, -1], gaussian.count.sum()
        size = np.linalg.norm(rotation.upper[:, -1])
        if gaussian.sigma.is_data:
            sigma = float(constant(gaussian.sigma))
        elif len(rotation.beyond) > total_size(self.kept):
            sigma = abs(rotation.beyond[-1, -1]) / math.sqrt(count)
        else:
            sigma = _LEAST_NOISE * size / math.sqrt(count)
        # An unknown scale is taken to be as large as a typical direction needs to explain the whole outcome.
        scale = size / np.median(d) if len(d) and self.normal.scale is not ONE else np.float64(1)
        precision = (d / sigma) ** 2 + scale**-2
        extent = np.linalg.norm(np.abs(d * u) / sigma**2 / precision + precision**-0.5)
        return float(np.finfo(float).eps * (size + d.max(initial=0) * extent) / sigma)

    def _substitution(self, gaussian: GaussianRows, rotation: _Rotation) -> Substitution:
        name, names = self.likelihood.name, self.model.names()
        sigma, scale, flats = gaussian.sigma, self.normal.scale, total_size(self.flat)
        kept = Dim.counted(f"{name}_kept", total_size(self.kept))
        given = join_vector(self.kept, kept)

        def residual(role: str, dim: Dim, rows: np.ndarray) -> Expr:
            """Rows of Q'(y - W c), from those of R."""
            outcome = build.data(f"{name}_{role}", (dim,), -rows[:, -1])
            return outcome - _times(f"{name}_{role}_design", dim, rows[:, :-1], given)

        count = gaussian.count.sum() - flats - len(rotation.singular)
        offset = gaussian.offset + flats * math.log(2 * math.pi) / 2
        offset -= np.log(np.abs(np.diagonal(rotation.upper)[:flats])).sum()
        density = build.data(f"{name}_constant", (), offset) - build.data(f"{name}_count", (), count) * log(
            sigma
        )
        if len(rotation.beyond):
            rest = Dim.counted(f"{name}_row", len(rotation.beyond))
            density -= 0.5 * build.total(residual("beyond", rest, rotation.beyond) ** 2, (rest,)) / sigma**2

        values: dict[str, Expr] = {}
        noises: list[Param] = []
        normal = Dim.counted(f"{name}_coefficient", len(self.normal.sds))
        standard: Expr = build.spread(0, (normal,))
        if normal.size:
            axis = Dim.counted(f"{name}_axis", len(rotation.singular))
            d, u = (
                build.data(f"{name}_singular", (axis,), rotation.singular),
                residual("along", axis, rotation.along),
            )
            comment = "The outcome's marginal variance along each principal axis of the design."
            variance = Named(sigma**2 + (scale * d) ** 2, f"{name}_variance", comment)
            density -= 0.5 * build.total(u**2 / variance + log(variance), (axis,))
            axes = build.data(f"{name}_axes", (normal, axis), rotation.axes)
            mean, sd = scale**2 * d * u / variance, scale * sigma / sqrt(variance)
            noises.append(
                z := Param(names.claim(f"{name}_normal_z"), (axis if axis.size == normal.size else normal,))
            )
            if axis.size == normal.size:
                standard = build.dot(axes, mean + sd * z, axis)
            else:  # Beside the axes the prior holds.
                standard = scale * z + build.dot(axes, mean + (sd - scale) * build.dot(axes, z, normal), axis)
            standard = Named(standard, f"{name}_standard")
            values |= self.normal.values(standard, name)
        if flats:
            row, flat = Dim.counted(f"{name}_flat_row", flats), Dim.counted(f"{name}_flat", flats)
            top = rotation.upper[:flats]
            noises.append(z := Param(names.claim(f"{name}_flat_z"), (row,)))
            left = residual("flat", row, top[:, flats + normal.size :]) + sigma * z
            left -= _times(f"{name}_coupling", row, top[:, flats : flats + normal.size], standard)
            vector = _times(f"{name}_inverse_r", flat, np.linalg.inv(top[:, :flats]), left)
            values |= split_vector(Named(vector, f"{name}_flat"), self.flat)
        comment = f"{name} ~ {self.likelihood.dist.family}, with its coefficients integrated out"
        priors = tuple(Prior(z, STANDARD_NORMAL) for z in noises)
        return Substitution(values, priors, (Factor(name, density, comment),))


@dataclass(frozen=True)
class _Rotation:
    """R, the SVD of its block for X, and the rows of [W, -y] `along` U and `beyond` it."""

    upper: np.ndarray
    singular: np.ndarray
    axes: np.ndarray
    along: np.ndarray
    beyond: np.ndarray

    @classmethod
    def of(cls, upper: np.ndarray, flats: int, normals: int) -> _Rotation | None:
        if len(upper) < flats + bool(normals) or not np.isfinite(upper).all():
            return None
        if (
            np.abs(np.diagonal(upper)[:flats]) <= _COLLINEAR * np.linalg.norm(upper[:, :flats], axis=0)
        ).any():
            return None
        end = flats + normals
        # Longest columns first, which keeps small singular values accurate where the units differ widely.
        block = upper[flats:end, flats:end]
        order = np.argsort(-np.linalg.norm(block, axis=0), kind="stable")
        left, singular, right = np.linalg.svd(block[:, order], full_matrices=False)
        return cls(
            upper, singular, right.T[np.argsort(order)], left.T @ upper[flats:end, end:], upper[end:, end:]
        )


def _times(name: str, rows: Dim, matrix: np.ndarray, vector: Expr) -> Expr:
    """`matrix @ vector`, or 0 if that has no elements."""
    (column,) = vector.dims
    return build.dot(build.data(name, (rows, column), matrix), vector, column) if column.size else Number(0.0)
