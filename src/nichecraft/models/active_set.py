"""The exact minimum of a small L1-penalised quadratic: the step of a proximal Newton method."""

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.compiled import vector_kernel

# A column that depends on the active ones gets this share of its variance as its pivot. The step
# then runs far along the dependence, until a coefficient reaches zero and leaves.
_LEAST_PIVOT = 1e-12
_SLACK = 1e-9


def solve_l1_quadratic(
    hessian: Floats, linear: Floats, penalty: Floats, coefficients: Floats
) -> None:
    """Minimise `½ b'Hb − linear'b + Σ penalty·|b|` in place, starting from `coefficients`.

    Coordinate descent crawls when columns are nearly collinear, as neighbouring hinges are.
    This solves for the non-zero coefficients at once (Osborne, Presnell and Turlach 2000),
    updating one Cholesky factor as they come and go. A zero penalty leaves a coefficient free.
    """
    size = len(linear)
    _solve(
        hessian,
        linear - hessian @ coefficients,
        penalty,
        coefficients,
        np.zeros((size, size)),
        np.zeros(size, dtype=np.int64),
        np.zeros(size),
        np.zeros(size),
    )


@vector_kernel
def _solve(
    hessian: Floats,
    pull: Floats,
    penalty: Floats,
    coefficients: Floats,
    factor: Floats,
    active: Ints,
    sign: Floats,
    step: Floats,
) -> None:
    size, count, resumed = len(pull), 0, 0
    settled = False
    for _ in range(50 * size + 50):
        # Enter the warm start's coefficients one by one; once settled, the worst violator.
        entering = -1
        while resumed < size and entering < 0:
            if coefficients[resumed] != 0 and hessian[resumed, resumed] > 0:
                entering = resumed
                sign[entering] = 1.0 if coefficients[entering] > 0 else -1.0
            resumed += 1
        if entering < 0 and settled:
            worst = 0.0
            for j in range(size):
                excess = abs(pull[j]) - penalty[j] * (1 + _SLACK)
                eligible = sign[j] == 0 and excess > 0 and hessian[j, j] > 0
                if eligible and excess * excess > worst * hessian[j, j]:
                    entering, worst = j, excess * excess / hessian[j, j]
            if worst < 1e-24:
                return
            sign[entering] = 1.0 if pull[entering] > 0 else -1.0
        if entering >= 0:
            row, pivot = factor[count], hessian[entering, entering]
            for i in range(count):
                value = hessian[entering, active[i]]
                for k in range(i):
                    value -= factor[i, k] * row[k]
                row[i] = value / factor[i, i]
                pivot -= row[i] * row[i]
            row[count] = np.sqrt(max(pivot, _LEAST_PIVOT * hessian[entering, entering]))
            active[count] = entering
            count += 1
            if not settled:
                continue

        for i in range(count):
            value = pull[active[i]] - penalty[active[i]] * sign[active[i]]
            for k in range(i):
                value -= factor[i, k] * step[k]
            step[i] = value / factor[i, i]
        for i in range(count - 1, -1, -1):
            value = step[i] / factor[i, i]
            step[i] = value
            for k in range(i):
                step[k] -= factor[i, k] * value

        length, leaving = 1.0, -1
        for i in range(count):
            j = active[i]
            shrinking = penalty[j] > 0 and step[i] * sign[j] < 0
            if shrinking and abs(coefficients[j]) < length * abs(step[i]):
                length, leaving = abs(coefficients[j] / step[i]), i
        for i in range(count):
            change, column = length * step[i], hessian[active[i]]
            coefficients[active[i]] += change
            for k in range(size):
                pull[k] -= change * column[k]
        settled = leaving < 0
        if settled:
            continue

        coefficients[active[leaving]] = 0.0
        sign[active[leaving]] = 0.0
        if active[leaving] == entering:  # rounding alone made it look worth entering
            return
        count -= 1
        for i in range(leaving, count):
            active[i] = active[i + 1]
            for k in range(i + 2):
                factor[i, k] = factor[i + 1, k]
        for i in range(leaving, count):  # Givens rotations make the factor triangular again
            radius = np.sqrt(factor[i, i] ** 2 + factor[i, i + 1] ** 2)
            cosine, sine = factor[i, i] / radius, factor[i, i + 1] / radius
            for k in range(i, count):
                left, right = factor[k, i], factor[k, i + 1]
                factor[k, i] = cosine * left + sine * right
                factor[k, i + 1] = cosine * right - sine * left
