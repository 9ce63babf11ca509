import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nichecraft.models.active_set import solve_l1_quadratic


@given(st.integers(0, 10**6), st.integers(1, 25), st.booleans(), st.booleans())
def test_the_solution_meets_the_optimality_conditions(seed, size, warm, duplicated):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, size)) + 2 * rng.normal(size=(40, 1))
    if duplicated:
        X[:, -1] = X[:, 0]
    hessian, linear = X.T @ X, X.T @ rng.normal(size=40)
    penalty = rng.uniform(0.1, 3, size)
    penalty[0] = 0
    solution = rng.normal(size=size) * warm

    solve_l1_quadratic(hessian, linear, penalty, solution)

    pull, used = linear - hessian @ solution, solution != 0
    np.testing.assert_allclose(pull[used], (penalty * np.sign(solution))[used], atol=1e-6)
    assert (np.abs(pull[~used]) <= penalty[~used] + 1e-6).all()
