"""Bounds in a rescaled game, brought back to the user's units."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from nashlearn.analysis.bounds import Curve, Facts, Method
from nashlearn.analysis.bounds.arguments import differs_by_player
from nashlearn.analysis.certificate import Certificate, Region
from nashlearn.analysis.certification.weights import uneven_step_factors
from nashlearn.analysis.coverage import Arguments, Coverage
from nashlearn.analysis.strong.measure import StrongProof
from nashlearn.analysis.verdicts import Verdict
from nashlearn.analysis.weighted.learners import are_same, factored
from nashlearn.analysis.weighted.local import prove_near_with_weights
from nashlearn.core.checks import number
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.equilibria.affine import expected_quadratic
from nashlearn.equilibria.geometry import Geometry
from nashlearn.equilibria.solution import Solution
from nashlearn.games.noise import Feedback, GradientNoise, Terms
from nashlearn.games.rescaled import Scaling, can_stretch, rescaled
from nashlearn.games.scales import residual_step
from nashlearn.learners.learner import Learner
from nashlearn.numerics.sizes import DENSE_JACOBIAN_LIMIT

WORTH_A_NEW_PROOF = 2  # the factor that the constants would lose if they were carried over to other step factors
ANY_SHAPE = 3.0  # as `df`: of noise that is not Gaussian, the theorems use only a bound on the variance


def covering(coverage: Coverage, learner: Learner) -> Coverage:
    """The coverage that bounds this learner: the given one, unless weights or steps by player call for another."""
    parts = factored(learner, coverage.game)
    if parts is None or not _can_rescale(coverage, parts.factors):
        return coverage
    if not (coverage.weighted or differs_by_player(learner)):
        return coverage
    return WeightedCoverage(coverage, parts.factors)


def with_suitable_steps(coverage: Coverage) -> "WeightedCoverage | None":
    """For a plan: the coverage for the step factors that suit the game. None if it needs neither them nor weights."""
    game = coverage.game
    if not _can_rescale(coverage, np.ones(game.dimension)) or (coverage.refuted and not coverage.weighted):
        return None
    weighted = coverage.weighted
    if weighted and weighted.step_factors is not None:
        return WeightedCoverage(coverage, weighted.step_factors[game.players.owners])
    factors = None if coverage.why_unproved else uneven_step_factors(game)
    return None if factors is None else WeightedCoverage(coverage, factors)


def _can_rescale(coverage: Coverage, factors: Floats) -> bool:
    """A step must be the same for the coordinates that are projected together."""
    game = coverage.game
    if coverage.why_out_of_scope or coverage.certificate is None or not can_stretch(game.space):
        return False
    if coverage.refuted and coverage.certificate.quadratic and not coverage.weighted:  # no ball can be proved either
        return False
    return bool((Geometry(game).shared_largest(factors) == factors).all())


def _is_even(values: Floats) -> bool:
    return are_same(values, values[0])


class WeightedCoverage(Coverage):
    """The bounds for learners whose steps are one schedule times `factors`. Get one from `covering`.

    Its bounds and limits are in the user's units, and its `arguments` in those of the rescaled game.

    Attributes:
        scaling: The weights, and those factors.
        in_new_units: The coverage of the rescaled game.
    """

    _made_by = "covering(Coverage(game, noise, x0), learner)"

    def __init__(self, plain: Coverage, factors: Floats) -> None:
        self.game = plain.game
        self.noise = plain.noise
        self.solvable = plain.solvable
        self.weighable = plain.weighable
        self.x0 = plain.x0
        self._plain = plain
        known = plain.weighted or plain.certificate
        assert known is not None
        self.in_new_units = _Rescaled(plain, known, factors)
        self.scaling = self.in_new_units.scaling

    @property
    def why_no_bound(self) -> str | None:
        return self.in_new_units.why_no_bound

    @property
    def why_unproved(self) -> str | None:
        return self.in_new_units.why_unproved

    @property
    def proviso(self) -> str:
        with_weights = "" if _is_even(self.scaling.weights) else " with weights"
        return f"{with_weights}{self.in_new_units.proviso}"

    @property
    def arguments(self) -> Arguments:
        return self.in_new_units.arguments

    @cached_property
    def _certified(self) -> Certificate | InputError:
        return self._plain._certified

    @cached_property
    def _solved(self) -> Solution | InputError:
        return self._plain._solved

    @property
    def _residual_factor(self) -> float:
        return float(self.scaling.of_gradients.min() ** -2)

    def _strong_proof(self) -> StrongProof | None:
        """Theorems 11 and 12 go back to the user's units themselves, which keeps their limits close."""
        proof = self.in_new_units._strong_proof()
        if proof:
            return proof._replace(scaling=self.scaling)
        factors = self.scaling.step_factors
        proof = self._plain._strong_proof() if (factors == 1).all() else None  # a local one
        if proof or self.why_unproved is None or self._why_no_equilibrium:
            return proof
        assert self.solution is not None
        return prove_near_with_weights(self.game, self.solution.actions, self.x0, factors)

    def _bound_from_constants(self, learner: Learner, rounds: int, method: Method, facts: Facts) -> float:
        common = self._common(learner)
        value = self.in_new_units._bound_from_constants(common, rounds, method, self._in_new_units(facts))
        return value * self._residual_factor

    def _bounds_from_constants(self, learner: Learner, rounds: int, facts: Facts) -> dict[Method, float]:
        found = self.in_new_units._bounds_from_constants(self._common(learner), rounds, self._in_new_units(facts))
        return {method: value * self._residual_factor for method, value in found.items()}

    def _curve_from_constants(self, learner: Learner, rounds: int, method: Method, points: int, facts: Facts) -> Curve:
        common = self._common(learner)
        found = self.in_new_units._curve_from_constants(common, rounds, method, points, self._in_new_units(facts))
        return Curve(found.rounds, found.values * self._residual_factor)

    def _common(self, learner: Learner) -> Learner:
        parts = factored(learner, self.game)
        if parts is None or not are_same(parts.factors, self.scaling.step_factors):
            raise InputError(f"These bounds are for other step factors than those of {learner}.")
        return parts.common

    def _in_new_units(self, facts: Facts) -> Facts:
        return {**facts, "residual_step": self._new_residual_step(facts.get("residual_step"))}

    def _new_residual_step(self, step: float | None) -> float | None:
        """The longest whose natural residual bounds the user's as |v| would."""
        if not self.game.space.constrained:
            return None
        step = self._usual_residual_step if step is None else number(step, "residual_step", above=0)
        gradients = self.scaling.of_gradients
        return step * float((gradients / self.scaling.step_factors).min() / gradients.min())

    @cached_property
    def _usual_residual_step(self) -> float:
        return residual_step(self.game, self.x0)


class _Rescaled(Coverage):
    """The rescaled game, whose certificate may follow from one that is `known` for the same weights."""

    def __init__(self, plain: Coverage, known: Certificate, factors: Floats) -> None:
        owners = plain.game.players.owners
        known_scaling = Scaling(np.ones(len(owners)), np.ones(len(owners)))
        if known.weights is not None and known.step_factors is not None:
            known_scaling = Scaling(known.weights[owners], known.step_factors[owners])
        self.scaling = Scaling(known_scaling.weights, factors)
        self._known = known
        self._shares = known_scaling.step_factors / factors

        game = rescaled(plain.game if plain.game.random else expected_quadratic(plain.game) or plain.game, self.scaling)
        x0 = game.space.nearest(plain.x0 * self.scaling.of_actions)
        super().__init__(game, _rescaled_noise(plain.noise, self.scaling), x0, solvable=plain.solvable)

    @cached_property
    def _certified(self) -> Certificate | InputError:
        known = self._known
        if known.verdict == Verdict.REFUTED:
            return replace(known, find_local=None, find_weighted=None)
        is_quick = known.quadratic and self.game.dimension <= DENSE_JACOBIAN_LIMIT
        is_loose = self._shares.max() > WORTH_A_NEW_PROOF * self._shares.min()
        if known.verdict == Verdict.SAMPLED or is_quick or is_loose:
            found = super()._certified
            if isinstance(found, Certificate) and (found.proved_everywhere or known.verdict == Verdict.SAMPLED):
                return replace(found, find_local=None, find_weighted=None)
        return self._carried_over()

    def _carried_over(self) -> Certificate:
        """The inequality has the same left side for all step factors, so a constant changes by their worst ratio."""
        known = self._known
        scales = self.scaling.of_actions
        return replace(
            known,
            constant=(known.constant or math.nan) * float(self._shares.min()),
            modulus=(known.modulus or 0.0) / float(self._shares.max()),
            region=known.region and Region(known.region.lower * scales, known.region.upper * scales),
            find_local=None,
            local_constant=None,
            weights=None,
            step_factors=None,
            find_weighted=None,
        )


class _RescaledNoise(GradientNoise, listed=False):
    """Each coordinate's variances in the new units, or bounds on them."""

    floor: Floats | None
    growth: Floats | None
    relative: Floats | None

    def __post_init__(self) -> None:
        """The sizes come from noise that was checked, and some are None."""

    def terms(self) -> Terms:
        return self.floor, self.growth, self.relative


def _rescaled_noise(noise: Feedback, scaling: Scaling) -> Feedback:
    """The old |x| and |v| are at most the new ones over their least scale, and equal that if all scales are equal."""
    if not isinstance(noise, GradientNoise):
        return noise
    squares = scaling.of_gradients**2
    sizes: list[Floats | None] = []
    is_exact = True
    for term, scales in zip(noise.terms(), (np.ones(1), scaling.of_actions, scaling.of_gradients), strict=True):
        if term is None:
            sizes.append(None)
            continue
        each = term if np.ndim(term) else term / len(squares)
        sizes.append(each * squares / scales.min() ** 2)
        is_exact &= _is_even(scales) or not np.any(term)
    return _RescaledNoise(*sizes, df=noise.df if is_exact else ANY_SHAPE)
