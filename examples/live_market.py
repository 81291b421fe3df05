"""Five firms, each in its own process, find the equilibrium of a market that runs in another.

A firm sends a quantity and gets back its own noisy profit. It never sees the price, its rivals or a formula.
Run it with: python examples/live_market.py
"""

import multiprocessing
from multiprocessing.connection import Connection

import numpy as np

FIRMS, ROUNDS = 5, 4000
EQUILIBRIUM = np.array([36.932511, 41.818142, 43.706579, 42.659240, 39.178953])  # Murphy, Sherali and Soyster (1982)


def market(firms: list[Connection]) -> None:
    """Plain NumPy: it knows nothing of nashlearn."""
    cost, shape = np.array([10.0, 8, 6, 4, 2]), np.array([1.2, 1.1, 1, 0.9, 0.8])
    generator = np.random.default_rng(0)
    for _ in range(ROUNDS):
        q = np.array([firm.recv() for firm in firms])
        price = (5000 / q.sum()) ** (1 / 1.1)
        profits = q * (price - cost) - shape / (1 + shape) * 5 ** (-1 / shape) * q ** (1 + 1 / shape)
        for firm, profit in zip(firms, profits + generator.normal(size=FIRMS), strict=True):
            firm.send(float(profit))


def firm(index: int, market: Connection, owner: Connection) -> None:
    import nashlearn as nl

    learner = nl.PayoffLearner(steps=nl.PowerSteps(200, 1, 400), radius=2.0, probes="orthogonal")
    player = nl.Player(learner, x0=10.0, actions=nl.Box(1, 100), index=index, dimension=FIRMS)
    for _ in range(ROUNDS):
        market.send(player.ask().item())
        player.tell(market.recv())
    owner.send(player.iterate.item())


def main() -> None:
    context = multiprocessing.get_context("spawn")  # JAX cannot be forked
    trades, reports = ([context.Pipe() for _ in range(FIRMS)] for _ in range(2))
    processes = [context.Process(target=market, args=([pipe[0] for pipe in trades],))]
    processes += [context.Process(target=firm, args=(i, trades[i][1], reports[i][1])) for i in range(FIRMS)]
    for process in processes:
        process.start()
    # With no copy of the children's ends left here, one that dies is noticed and nobody waits for ever.
    for end in [*(end for pipe in trades for end in pipe), *(pipe[1] for pipe in reports)]:
        end.close()
    quantities = np.array([pipe[0].recv() for pipe in reports])
    for process in processes:
        process.join()
    print("learnt:     ", quantities.round(2))
    print("equilibrium:", EQUILIBRIUM.round(2))
    print(f"distance: {np.linalg.norm(quantities - EQUILIBRIUM):.3f}")


if __name__ == "__main__":
    main()
