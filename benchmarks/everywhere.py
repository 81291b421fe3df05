"""The same race over other sizes, learners, sets and noise models."""

import nashlearn as nl
from benchmarks._timing import one_core, print_table


def optimistic(x, last, feedback, step, k):
    return x + step * (2 * feedback - last), feedback


def extragradient(x, base, feedback, step, k):
    moved = base + step * feedback
    return moved, base + (k % 2) * (moved - base)


def halpern(x, start, feedback, step, k):
    return x + step * feedback + (start - x) * (1 / (k + 2)), start


def moving_anchor(x, anchor, feedback, step, k):
    moved = x + step * (feedback + 0.01 * (anchor - x))
    return moved, anchor + 0.001 * (moved - anchor)


def adaptive(x, total, feedback, step, k):
    total = total + feedback * feedback
    return x + step * feedback / (1 + total) ** 0.5, total


def rows():
    from benchmarks._workloads import STEPS, aggregative, ball, box, cournot, quadratic, race, simplex, sparse

    for n in (3, 17, 33, 300):
        for replicas in (1, 7, 100, 5000):
            rounds = max(20, min(300_000, 2 * 10**7 // (n * replicas * (1 + n // 100))))
            yield race(f"quadratic, n = {n}", quadratic(n), replicas, rounds)
    yield race("quadratic, n = 1000", quadratic(1000), 256, 40)
    learners = {
        "optimistic": (nl.Optimistic(STEPS), optimistic),
        "extragradient": (nl.Extragradient(STEPS), extragradient),
        "Halpern": (nl.Halpern(STEPS), halpern),
        "moving anchor": (nl.MovingAnchor(), moving_anchor),
        "adaptive": (nl.Adaptive(), adaptive),
    }
    for name, (learner, rule) in learners.items():
        yield race(f"{name}, n = 17", quadratic(17), 100, 10_000, learner, rule)
    noises = {
        "no": None,
        "absolute": nl.AbsoluteNoise(1),
        "relative": nl.RelativeNoise(0.5),
        "Student t": nl.AbsoluteNoise(1, df=4),
    }
    for name, noise in noises.items():
        yield race(f"{name} noise, n = 17", quadratic(17), 100, 10_000, noise=noise)
    for name, actions, project in [
        ("box", nl.Box(0, 0.3), lambda size: box(0.0, 0.3)),
        ("simplex", nl.Simplex(), simplex),
        ("ball", nl.Ball(1), ball),
    ]:
        yield race(f"{name}, 11 players x 3", quadratic(33, [3] * 11, actions, project(3)), 100, 4000)
        yield race(f"{name}, aggregative 1000 x 24", aggregative(1000, 24, actions, project(24)), 1, 1000)
    yield race("aggregative, 300 x 7", aggregative(300, 7), 100, 200)
    yield race("sparse, 3000 players", sparse(3000), 100, 200)
    yield race("Cournot", cournot(), 1, 300_000)
    yield race("Cournot from a list of utilities", cournot(listed=True), 100, 20_000)


def main():
    one_core()
    print_table(rows())
