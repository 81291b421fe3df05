"""Five firms, each in its own process, find the equilibrium of a market that runs in another.

A firm sends a quantity and gets back its own noisy profit. It never sees the price, its rivals or a formula.
Run it with: python examples/live_market.py
"""

import multiprocessing
from multiprocessing.connection import Connection

import numpy as np

FIRMS = 5
ROUNDS = 4000

# The market of Murphy, Sherali and Soyster (1982), and its published equilibrium.
UNIT_COST = np.array([10.0, 8.0, 6.0, 4.0, 2.0])
ELASTICITY = np.array([1.2, 1.1, 1.0, 0.9, 0.8])  # of each firm's supply
EQUILIBRIUM = np.array([36.932511, 41.818142, 43.706579, 42.659240, 39.178953])


def profits(output: np.ndarray) -> np.ndarray:
    price = (5000 / output.sum()) ** (1 / 1.1)
    rising_cost = ELASTICITY / (1 + ELASTICITY) * 5 ** (-1 / ELASTICITY) * output ** (1 + 1 / ELASTICITY)
    return output * (price - UNIT_COST) - rising_cost


def run_market(firms: list[Connection]) -> None:
    """Plain NumPy: it knows nothing of nashlearn."""
    generator = np.random.default_rng(0)
    for _ in range(ROUNDS):
        output = np.array([firm.recv() for firm in firms])
        noisy_profits = profits(output) + generator.normal(size=FIRMS)
        for firm, profit in zip(firms, noisy_profits, strict=True):
            firm.send(float(profit))


def run_firm(index: int, market: Connection, owner: Connection) -> None:
    """Trade for all the rounds, and then tell the owner which output was learnt."""
    import nashlearn as nl

    steps = nl.PowerSteps(scale=200, exponent=1, offset=400)
    learner = nl.PayoffLearner(steps=steps, radius=2.0, probes="orthogonal")
    player = nl.Player(learner, x0=10.0, actions=nl.Box(1, 100), index=index, dimension=FIRMS)
    for _ in range(ROUNDS):
        market.send(player.ask().item())
        player.tell(market.recv())
    owner.send(player.iterate.item())


def main() -> None:
    context = multiprocessing.get_context("spawn")  # JAX cannot be forked
    market_ends, trading_ends = zip(*[context.Pipe() for _ in range(FIRMS)], strict=True)
    owner_ends, reporting_ends = zip(*[context.Pipe() for _ in range(FIRMS)], strict=True)

    processes = [context.Process(target=run_market, args=(list(market_ends),))]
    for index in range(FIRMS):
        processes.append(context.Process(target=run_firm, args=(index, trading_ends[index], reporting_ends[index])))
    for process in processes:
        process.start()
    # With no copy of the children's ends left here, one that dies is noticed and nobody waits for ever.
    for end in [*market_ends, *trading_ends, *reporting_ends]:
        end.close()

    learnt = np.array([end.recv() for end in owner_ends])
    for process in processes:
        process.join()
    print("learnt:     ", learnt.round(2))
    print("equilibrium:", EQUILIBRIUM.round(2))
    print(f"distance: {np.linalg.norm(learnt - EQUILIBRIUM):.3f}")


if __name__ == "__main__":
    main()
