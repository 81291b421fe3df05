import numpy as np
import pytest

import nashlearn as nl

GAME = nl.QuadraticGame(-np.eye(2), 1)


@pytest.mark.parametrize("steps", [0.1, lambda k: 0.1, [0.1, lambda k: 0.3], nl.PowerSteps(0.1, 0)])
def test_a_warm_up_takes_steps_in_any_form(steps):
    limits = [0.1, 0.3 if isinstance(steps, list) else 0.1]
    taken = np.minimum(0.01 * np.exp(0.5 * np.arange(12))[:, None], limits)
    result = nl.learn(GAME, nl.SGD(nl.WarmUp(steps, 0.01, 0.5)), rounds=12)
    np.testing.assert_allclose(result.actions[0], 1 - (1 - taken).prod(axis=0))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nl.WarmUp(0.1, 0, 0.1), "first must be above 0"),
        (lambda: nl.WarmUp(0.1, 0.01, -1), "rate must be at least 0"),
        (lambda: nl.WarmUp(0.1, 0.01, np.nan), "rate is nan"),
        (lambda: nl.WarmUp(-0.1, 0.01, 1), "above 0"),
        (lambda: nl.WarmUp(None, 0.01, 1), "needs the steps"),
        (lambda: nl.WarmUp([0.1] * 3, 0.01, 1), "3 entries for 2 players"),
        (lambda: nl.PowerSteps(1, 400, 0.001), "overflows"),
        (lambda: [0.1, [0.1, [0.2]]], "for each player"),
        (lambda: [0.1, nl.WarmUp([0.1, 0.1], 0.01, 1)], "for each player"),
        (lambda: [0.1, lambda k: 0.1 - k], "gives -0.9 at k = 1"),
    ],
)
def test_bad_steps_name_their_cause(make, message):
    with pytest.raises(nl.InputError, match=message):
        nl.learn(GAME, nl.SGD(make()), rounds=5)


def test_a_step_function_that_reduces_its_argument_gets_one_round_at_a_time():
    steps = nl.SGD(lambda k: 1 / np.max(k + 2)).steps
    np.testing.assert_array_equal(steps(np.arange(3)), [1 / 2, 1 / 3, 1 / 4])


@pytest.mark.parametrize(
    "make",
    [
        lambda: nl.ScaledSteps(None, [1, 2]),
        lambda: nl.ScaledSteps(nl.WarmUp([0.1, 0.2], 0.01, 0.1), [1, 2]),
        lambda: nl.SGD([nl.ScaledSteps(0.1, [1, 2]), 0.1]),
    ],
)
def test_steps_by_player_do_not_nest(make):
    with pytest.raises(nl.InputError, match="one step for each round"):
        make()
