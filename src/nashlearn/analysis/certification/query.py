"""What a prover is asked, and the answers that every prover words alike."""

from dataclasses import dataclass, replace

from nashlearn.analysis.certificate import Certificate, Region
from nashlearn.analysis.verdicts import Verdict
from nashlearn.core.text import SIGN_HINT
from nashlearn.core.types import Floats
from nashlearn.equilibria.geometry import Geometry
from nashlearn.games.game import DerivedConstant, Game
from nashlearn.numerics.cocoercivity.examination import Examination, Monotonicity


@dataclass(frozen=True)
class Query:
    """A game to certify.

    Attributes:
        game: As the user gave it.
        geometry: Its action sets. `geometry.game` is the game without its shared limits, which a verdict leaves out.
        region: Where the user asked, within the bounds of the action sets. Its sides may be infinite.
        declared: The constant that came with the game, if any did. It must be tested too.
    """

    game: Game
    geometry: Geometry
    region: Region
    declared: float | None

    @property
    def derived(self) -> bool:
        """Whether a ready model worked that constant out."""
        return isinstance(self.declared, DerivedConstant)


def declared_constant(game: Game) -> float | None:
    """What a model derived for its own action sets is only declared for a game that takes it as its mean."""
    if game.constant or not (game.mean and game.mean.constant):
        return game.constant
    return float(game.mean.constant)


def on_trust(found: Certificate, query: Query) -> Certificate:
    """The answer for a constant that came with the game, and that `certify` could neither prove nor break."""
    found = replace(found, constant=query.declared, modulus=None)
    if query.derived:
        return replace(found, verdict=Verdict.PROVED, basis="the constant follows from the model's structure")
    basis = "the constant came with the game, and is taken on trust; a search found nothing against it"
    return replace(found, verdict=Verdict.DECLARED, basis=basis, declared=True)


def refuted(
    found: Certificate, witness: tuple[Floats, Floats], jacobian: Examination, declared: float | None, least_seen: float
) -> Certificate:
    """The answer for a witness.

    Args:
        found: What else is known of the game.
        witness: Two feasible actions.
        jacobian: The test of the game's matrix, or of a typical Jacobian.
        declared: The declared constant, if the witness may break only that.
        least_seen: No larger constant holds.
    """
    if found.monotonicity == Monotonicity.NOT_MONOTONE:
        basis = "between the two points of the witness, the gradient pushes them further apart"
    elif declared and not jacobian.fails:
        basis = f"the witness breaks the declared constant {declared:.6g}. No constant above {least_seen:.6g} holds"
    else:
        basis = "between the two points of the witness, the gradient changes without pushing back"
    hint = None
    if jacobian.convex:
        hint = f"The utilities curve upwards, so their sign may be flipped. {SIGN_HINT}"
    return replace(found, verdict=Verdict.REFUTED, constant=None, modulus=None, basis=basis, witness=witness, hint=hint)
