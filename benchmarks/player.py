"""The time of one ask and one tell of a live player. Target: under 100 microseconds."""

import numpy as np

import nashlearn as nl

from ._timing import first_and_warm, print_table

ROUNDS = 5000
STEPS = nl.PowerSteps(0.1, 0.6, 4)
LEARNERS = {
    "SGD": nl.SGD(STEPS),
    "Optimistic": nl.Optimistic(STEPS),
    "Extragradient": nl.Extragradient(STEPS),
    "Halpern": nl.Halpern(STEPS),
    "MovingAnchor": nl.MovingAnchor(STEPS, 0.01),
    "Adaptive": nl.Adaptive(),
    "NormalMap": nl.NormalMap(nl.SGD(STEPS), 1.0),
    "PayoffLearner, orthogonal": nl.PayoffLearner(STEPS, 0.01, "orthogonal"),
    "PayoffLearner, residual": nl.PayoffLearner(STEPS, 0.01, "residual"),
}
SEATS = {"1 coordinate in a Box": ([0.5], nl.Box(0, 1)), "24 in a Budget": (np.full(24, 0.5), nl.Budget(0, 1, 12))}


def microseconds(learner, x0, actions):
    player = nl.Player(learner, x0, actions, index=0, dimension=120)
    feedback = np.random.default_rng(0).normal(size=(ROUNDS, 1 if learner.feedback == "payoff" else len(x0)))

    def play():
        for each in feedback:
            player.ask()
            player.tell(each)

    return 1e6 * first_and_warm(play, repeats=2)[1] / ROUNDS


def main():
    print("Microseconds for one `ask` and one `tell` (target: under 100)\n")
    print_table(
        {"learner": name} | {label: microseconds(learner, *seat) for label, seat in SEATS.items()}
        for name, learner in LEARNERS.items()
    )


if __name__ == "__main__":
    main()
