"""What `certify` found, and what it means."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import NamedTuple

from nashlearn.analysis.verdicts import Verdict
from nashlearn.core.text import as_text, listed
from nashlearn.core.types import Floats
from nashlearn.numerics.cocoercivity.examination import Monotonicity


class Region(NamedTuple):
    """The actions between two bounds that the action sets allow.

    Attributes:
        lower: The least value of each coordinate.
        upper: The greatest.
    """

    lower: Floats
    upper: Floats

    def __str__(self) -> str:
        if (self.lower == self.lower[0]).all() and (self.upper == self.upper[0]).all():
            return f"every coordinate from {self.lower[0]:.6g} to {self.upper[0]:.6g}"
        return f"from ({listed(self.lower, 4)}) to ({listed(self.upper, 4)})"


class LocalProof(NamedTuple):
    """What is proved for the feasible actions in a ball about an equilibrium.

    Attributes:
        centre: Where a solver found that no player gains by a small move. In a monotone game that is an equilibrium.
        radius: Of the ball.
        constant: Of co-coercivity, between any two feasible actions in the ball.
        modulus: Of strong monotonicity, likewise.
    """

    centre: Floats
    radius: float
    constant: float
    modulus: float

    def __str__(self) -> str:
        ball = f"within {self.radius:.4g} of ({listed(self.centre, 4)})"
        return f"constant {self.constant:.4g} and modulus {self.modulus:.4g}, {ball}"


@dataclass(frozen=True, repr=False)
class Certificate:
    r"""What `certify` found out about $\langle v(x) - v(y), x - y \rangle \le -\lambda |v(x) - v(y)|^2$.

    Print it for a summary with advice. Give it to `bound` as `constant`, and its facts sharpen the bound.

    Attributes:
        verdict: `"proved"`, `"declared"`, `"sampled"` or `"refuted"`.
        constant: $\lambda$. It is `None` if refuted, and infinite if the gradient never changes. If sampled, it is the
            least that was seen, and the true one can only be smaller.
        basis: How the verdict was reached, in a sentence.
        monotonicity: `"strongly monotone"`, `"monotone"` or `"not monotone"`. The first two are only sampled, unless
            the game is quadratic or the modulus is proved.
        modulus: $\mu$ in $\langle v(x) - v(y), x - y \rangle \le -\mu |x - y|^2$, on the same basis as the constant.
            It is 0 or `None` if there is none on that basis.
        witness: If refuted, two feasible actions that break the inequality.
        region: Where the verdict applies. `None` means for all actions.
        partial: The proof covers only `region`, which leaves out some feasible actions. No bound may rest on it.
        quadratic: The gradient is established to be affine, $v(x) = Ax + b$.
        symmetric: So is the symmetry of $A$.
        potential: Whether $v$ is the gradient of one function. `True` only if that is established, and `None` if no
            asymmetry was seen.
        declared: The verdict is `"declared"`: the constant came with the game, and is taken on trust.
        declared_mean: The game is random, and its `mean=` is taken on trust.
        risk: The chance that a randomised method gave a wrong constant.
        local_constant: The constant at an equilibrium of a game that is not quadratic.
        equilibrium_exists: `None` if that is not known.
        equilibrium_dimension: Of the set of equilibria: 0 if there is just one, and `None` if it is not known.
        constrained: The game has action sets.
        shared: The game has shared limits, which the verdict leaves out.
        hint: A likely cause of trouble, such as costs that were given for utilities.
        caveats: What the game itself warns of.
        weights: In a certificate from `weighted`, Rosen's weight $W_i$ for each player. Otherwise `None`.
        step_factors: With them, the factor $P_i$ on each player's steps. The largest of each are 1.

    Examples:
        One firm counts its profit in cents, so the game needs weights:

        >>> in_cents = nl.QuadraticGame([[-2, -1], [-100, -200]], [10, 1000])
        >>> certificate = nl.certify(in_cents)
        >>> certificate.verdict, certificate.weighted.verdict, certificate.weighted.weights.round(6)
        ('refuted', 'proved', array([1.  , 0.01]))
    """

    verdict: Verdict
    constant: float | None
    basis: str
    monotonicity: Monotonicity
    witness: tuple[Floats, Floats] | None = None
    region: Region | None = None
    quadratic: bool = False
    symmetric: bool = False
    potential: bool | None = None
    declared: bool = False
    declared_mean: bool = False
    risk: float = 0.0
    local_constant: float | None = None
    equilibrium_exists: bool | None = None
    equilibrium_dimension: int | None = None
    constrained: bool = False
    shared: bool = False
    hint: str | None = None
    caveats: tuple[str, ...] = ()
    modulus: float | None = None
    partial: bool = False
    weights: Floats | None = None
    step_factors: Floats | None = None
    find_weighted: "Callable[[], Certificate | None] | None" = field(default=None, compare=False)
    find_local: Callable[[], LocalProof | None] | None = field(default=None, compare=False)

    @cached_property
    def local(self) -> LocalProof | None:
        """What is proved near an equilibrium, where not all actions are, or `None`. It is sought when first read."""
        return self.find_local() if self.find_local else None

    @cached_property
    def weighted(self) -> "Certificate | None":
        r"""For a game that is co-coercive only in other units, its certificate in those. Otherwise `None`.

        Its constant and modulus are those of

        $$\sum_i W_i \langle \Delta v_i, \Delta x_i \rangle \le -\lambda \sum_i W_i P_i |\Delta v_i|^2, \qquad
        \sum_i W_i \langle \Delta v_i, \Delta x_i \rangle \le -\mu \sum_i \frac{W_i}{P_i} |\Delta x_i|^2,$$

        with its `weights` and `step_factors`. Player $i$ may then take steps below $2 \lambda P_i$. Weights are sought
        when this is first read. A game that is only `"sampled"` has them if they give a proof.
        """
        return self.find_weighted() if self.find_weighted else None

    @property
    def proved_everywhere(self) -> bool:
        """Whether the constant and the modulus are proved for all feasible actions."""
        return self.verdict == Verdict.PROVED and not self.partial

    @property
    def proviso(self) -> str:
        """What the verdict assumes besides its method, as words to follow "proved". Empty if nothing."""
        assumptions = []
        if self.declared:
            assumptions.append(" if the declared constant holds")
        if self.declared_mean:
            assumptions.append(" if the declared mean= is right")
        if self.risk:
            assumptions.append(f" by a randomised method with risk {self.risk:g}")
        return " and".join(assumptions)

    @property
    def verdict_in_words(self) -> str:
        """The verdict, with its limits and what it assumes."""
        if self.verdict == Verdict.DECLARED:
            return f"{self.verdict}, and true only{self.proviso}"
        where = " in the region only" if self.partial else ""
        return f"{self.verdict}{where}{self.proviso}"

    @property
    def constant_in_words(self) -> str:
        """Of a game that is not refuted."""
        return "any" if self.constant == math.inf else f"{self.constant:.6g}"

    @property
    def advice(self) -> str:
        """What follows for the choice of learner."""
        if self.equilibrium_exists is False:
            return "No learner can converge, because there is no equilibrium."
        if self.weighted:
            make = "make" if self.weighted.verdict == Verdict.PROVED else "seem to make"
            return f"Weights {make} it co-coercive. {self.weighted.advice}"
        if self.monotonicity == Monotonicity.NOT_MONOTONE:
            return "No learner is sure to converge. Compare any result with solve, or narrow the action sets."
        if self.shared:
            return "Use Optimistic or Extragradient: with prices the game is monotone, but no bound for SGD applies."
        if self.constant is None:
            return "SGD may not converge. Use Optimistic or Extragradient, on sets where the slope is bounded."

        claim = f"{self._convergence()} with steps {self._step_sizes(self.constant)} that shrink under noise"
        if self.monotonicity == Monotonicity.STRONG:
            return f"{claim}, and is hard to beat."
        if self.potential:
            return f"{claim}; the exponent 2/3 has the best bound."
        return f"{claim}. For a known horizon, MovingAnchor is often faster."

    def _step_sizes(self, constant: float) -> str:
        if not math.isfinite(constant):
            return "of any size"
        if self.step_factors is None:
            return f"below {2 * constant:.4g}"
        return f"below ({listed(2 * constant * self.step_factors, 4)}), by player,"

    def _convergence(self) -> str:
        """That SGD converges, with all that this assumes."""
        conditions = []
        if self.verdict == Verdict.SAMPLED or self.partial:
            conditions.append("play stays in the region")
        if self.declared:
            conditions.append("the declared constant holds")
        if self.equilibrium_exists is None:
            conditions.append("an equilibrium exists")
        claim = "SGD should converge" if self.verdict == Verdict.SAMPLED else "SGD converges"
        if not conditions:
            return claim
        return f"If {' and '.join(conditions)}, {claim}"

    def summary(self) -> dict[str, str]:
        """The certificate in a few labelled lines."""
        lines = {"verdict": f"{self.verdict_in_words}: {self.basis}"}
        if self.constant is not None:
            lines["constant"] = self.constant_in_words
        if self.modulus:
            lines["modulus"] = f"{self.modulus:.6g}"
        if self.weights is not None and self.step_factors is not None:
            lines["weights"] = listed(self.weights, 4)
            lines["step factors"] = listed(self.step_factors, 4)
        if self.local_constant:
            lines["at the equilibrium"] = f"the constant is {self.local_constant:.6g}"
        if self.local:
            lines["proved locally"] = str(self.local)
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
        if self.weighted:
            lines["with weights"] = self.weighted.in_brief
        lines["advice"] = self.advice
        if self.hint:
            lines["hint"] = self.hint
        return lines

    def as_dict(self) -> dict[str, object]:
        """The fields, the advice and the weighted certificate, as `--json` prints them."""
        data = {each.name: getattr(self, each.name) for each in fields(self) if each.compare}
        data |= {name: part and part._asdict() for name, part in (("region", self.region), ("local", self.local))}
        return data | {"advice": self.advice, "weighted": self.weighted.as_dict() if self.weighted else None}

    @property
    def in_brief(self) -> str:
        """A weighted certificate in one line."""
        lines = self.summary()
        brief = f"{self.verdict_in_words}, with constant {lines['constant']} and weights ({lines['weights']})"
        if self.proved_everywhere or not self.region:
            return brief
        return f"{brief}, {self.region}"

    def _structure(self) -> str:
        potential = {True: "potential", False: "not potential", None: "potential where sampled"}[self.potential]
        monotonicity = str(self.monotonicity)
        if self.monotonicity == Monotonicity.MONOTONE and self.constant is None:
            monotonicity = f"only {monotonicity}"
        has_modulus = self.verdict == Verdict.PROVED and self.modulus
        decided = has_modulus or (self.quadratic and self.verdict != Verdict.SAMPLED)
        if not decided and self.monotonicity != Monotonicity.NOT_MONOTONE:  # a witness proves that it is not
            monotonicity = f"{monotonicity} where sampled"
        if self.quadratic:
            return f"quadratic, {potential}, {monotonicity}"
        return f"{potential}, {monotonicity}"

    def _equilibria(self) -> str:
        if not self.equilibrium_exists:
            return "no equilibrium exists"
        if self.equilibrium_dimension is None:
            return "at least one"
        if self.equilibrium_dimension == 0:
            return "exactly one"
        return f"a set of dimension {self.equilibrium_dimension:,}"

    def __repr__(self) -> str:
        return as_text(self.summary())
