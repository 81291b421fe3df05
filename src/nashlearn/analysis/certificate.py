"""What `certify` found, and what it means."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from nashlearn.core.text import as_text, listed
from nashlearn.core.types import Floats
from nashlearn.numerics.slopes import MONOTONE, NOT_MONOTONE, STRONG


class Region(NamedTuple):
    """The actions between `lower` and `upper` that the action sets allow."""

    lower: Floats
    upper: Floats

    def __str__(self) -> str:
        if (self.lower == self.lower[0]).all() and (self.upper == self.upper[0]).all():
            return f"every coordinate from {self.lower[0]:.6g} to {self.upper[0]:.6g}"
        return f"from ({listed(self.lower, 4)}) to ({listed(self.upper, 4)})"


@dataclass(frozen=True, repr=False)
class Certificate:
    """Whether <v(x) - v(y), x - y> <= -constant |v(x) - v(y)|^2."""

    verdict: str  # "proved", "sampled" or "refuted"
    constant: float | None  # None if refuted, and infinite if the gradient never changes
    basis: str  # how the verdict was reached
    monotonicity: str  # "strongly monotone", "monotone" or "not monotone"; only sampled unless the game is quadratic
    witness: tuple[Floats, Floats] | None = None  # two actions that break the inequality
    region: Region | None = None  # where the verdict applies; None means for all actions
    quadratic: bool = False  # the gradient is established to be affine
    symmetric: bool = False  # and so is the symmetry of its matrix
    potential: bool | None = None  # True only if established; None if no asymmetry was seen
    declared: bool = False  # the constant came with the game, and is taken on trust
    declared_mean: bool = False  # the game is random, and its mean= is taken on trust
    risk: float = 0.0  # the chance that a randomised method gave a wrong constant
    local_constant: float | None = None  # at an equilibrium of a game that is not quadratic
    equilibrium_exists: bool | None = None  # None if not known, here and below
    equilibrium_dimension: int | None = None  # of the set of equilibria: 0 if there is just one
    constrained: bool = False  # the game has action sets
    shared: bool = False  # the game has shared limits, which the verdict leaves out
    hint: str | None = None
    caveats: tuple[str, ...] = ()  # the game's own

    @property
    def proviso(self) -> str:
        """What the verdict rests on besides its method, as words to follow "proved". Empty if nothing."""
        provisos = {
            "if the declared constant holds": self.declared,
            "if the declared mean= is right": self.declared_mean,
            f"by a randomised method with risk {self.risk:g}": self.risk,
        }
        return " and".join(f" {words}" for words, applies in provisos.items() if applies)

    @property
    def advice(self) -> str:
        """What follows for the choice of learner."""
        if self.equilibrium_exists is False:
            return "No learner can converge, because there is no equilibrium."
        if self.monotonicity == NOT_MONOTONE:
            return "No learner is sure to converge. Compare any result with solve, or narrow the action sets."
        if self.shared:
            return "Use Optimistic or Extragradient: with prices the game is monotone, but no bound for SGD applies."
        if self.constant is None:
            return "SGD may not converge. Use Optimistic or Extragradient, on sets where the slope is bounded."
        limit = f"below {2 * self.constant:.4g}" if math.isfinite(self.constant) else "of any size"
        conditions = {
            "play stays in the region": self.verdict == "sampled",
            "the declared constant holds": self.declared,
            "an equilibrium exists": self.equilibrium_exists is None,
        }
        given = " and ".join(words for words, needed in conditions.items() if needed)
        claim = f"If {given}, " * bool(given) + ("SGD converges" if self.verdict == "proved" else "SGD should converge")
        if self.monotonicity == STRONG:
            return f"{claim} with steps {limit} that shrink under noise, and is hard to beat."
        if self.potential:
            return f"{claim} with steps {limit} that shrink under noise; the exponent 2/3 has the best bound."
        return f"{claim} with steps {limit} that shrink under noise. For a known horizon, MovingAnchor is often faster."

    def summary(self) -> dict[str, str]:
        lines = {"verdict": f"{self.verdict}{self.proviso}: {self.basis}"}
        if self.constant is not None:
            lines["constant"] = f"{self.constant:.6g}" if math.isfinite(self.constant) else "any"
        if self.local_constant:
            lines["at the equilibrium"] = f"the constant is {self.local_constant:.6g}"
        if self.region:
            lines["region"] = str(self.region)
        if self.witness:
            lines["witness"] = " and ".join(f"({listed(point)})" for point in self.witness)
        lines["structure"] = self._structure()
        if self.equilibrium_exists is not None:
            lines["equilibria"] = self._equilibria()
        if self.shared:
            lines["shared limits"] = "this certificate is for the game without the limits and their prices"
        if self.caveats:
            lines["note"] = " ".join(self.caveats)
        return lines | {"advice": self.advice} | ({"hint": self.hint} if self.hint else {})

    def _structure(self) -> str:
        only = "only " if self.monotonicity == MONOTONE and self.constant is None else ""
        seen = self.monotonicity != NOT_MONOTONE and (self.verdict == "sampled" or not self.quadratic)
        potential = {True: "potential", False: "not potential", None: "potential where sampled"}[self.potential]
        parts = ["quadratic"] * self.quadratic + [potential, only + self.monotonicity + " where sampled" * seen]
        return ", ".join(parts)

    def _equilibria(self) -> str:
        if not self.equilibrium_exists:
            return "no equilibrium exists"
        if self.equilibrium_dimension is None:
            return "at least one"
        return f"a set of dimension {self.equilibrium_dimension:,}" if self.equilibrium_dimension else "exactly one"

    def __repr__(self) -> str:
        return as_text(self.summary())
