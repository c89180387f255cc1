"""Weighted logistic regression with two hidden layers, fitted by AdamW."""

import numpy as np
from scipy.special import expit

MEMBER_COUNT, UNIT_COUNT = 4, 48
BATCH_SIZE = 512
#: The examples are drawn anew in each round, more often where the last round's error is great.
ROUND_COUNT, STEPS_PER_ROUND = 4, 4000
MAX_LEARNING_RATE, WEIGHT_DECAY = 4e-3, 0.04
#: Real data differs from the generated problems, so the fit must not depend on one feature or on
#: its exact value: each gets noise of this deviation, and is replaced with this probability.
NOISE, REPLACEMENT_PROBABILITY = 0.1, 0.01
POOL_SIZE = 50_000


def _compute_activations(coefficients, inputs):
    """Return the inputs of each layer, and the log odds, as `fastdpc._core.compute_log_odds`."""
    activations = [inputs]
    for layer in np.split(coefficients[:-1], [inputs.shape[1] + 1]):
        activations.append(np.maximum(activations[-1] @ layer[:-1] + layer[-1], 0))
    return activations, activations[-1] @ coefficients[-1]


def _compute_gradient(coefficients, inputs, targets, weights):
    (_, first, second), log_odds = _compute_activations(coefficients, inputs)
    residuals = (expit(log_odds) - targets) * weights
    second_errors = np.outer(residuals, coefficients[-1]) * (second > 0)
    first_errors = second_errors @ coefficients[-UNIT_COUNT - 2 : -2].T * (first > 0)
    first_layer = inputs.T @ first_errors, first_errors.sum(axis=0)
    second_layer = first.T @ second_errors, second_errors.sum(axis=0)
    return np.vstack([*first_layer, *second_layer, residuals @ second])


def _draw_batches(rng, inputs, probabilities, pool):
    """Yield row indices, and those rows of `inputs` with noise and with values from `pool`."""
    noise = NOISE * rng.standard_normal(pool.shape, np.float32)
    is_replaced = rng.random(pool.shape) < REPLACEMENT_PROBABILITY
    for rows in rng.choice(len(inputs), (STEPS_PER_ROUND, BATCH_SIZE), p=probabilities):
        starts = rng.integers(POOL_SIZE - BATCH_SIZE, size=3)
        mask, others, offsets = (
            array[start : start + BATCH_SIZE]
            for array, start in zip((is_replaced, pool, noise), starts, strict=True)
        )
        yield rows, np.where(mask, others, inputs.take(rows, axis=0) + offsets)


def _fit_member(rng, inputs, targets, weights, pool):
    shape = inputs.shape[1] + UNIT_COUNT + 3, UNIT_COUNT
    coefficients = np.float32(rng.normal(0, UNIT_COUNT**-0.5, shape))
    moments, errors, step = np.zeros((2, *shape), np.float32), np.ones(len(inputs)), 0
    for _ in range(ROUND_COUNT):
        probabilities = weights * (errors + 0.03) / (weights @ (errors + 0.03))
        factors = np.float32(weights / probabilities / BATCH_SIZE)
        for rows, batch in _draw_batches(rng, inputs, probabilities, pool):
            # The offset keeps the moments of an inactive unit from becoming subnormal and slow.
            gradient = _compute_gradient(coefficients, batch, targets[rows], factors[rows]) + 1e-15
            moments[0] += 0.1 * (gradient - moments[0])
            moments[1] += 0.005 * (gradient**2 - moments[1])
            step += 1
            rate = min(1, step / 100) * (1 - step / (ROUND_COUNT * STEPS_PER_ROUND))
            direction = moments[0] / (np.sqrt(moments[1] / (1 - 0.995**step)) + 1e-9)
            coefficients -= MAX_LEARNING_RATE * rate * (direction + WEIGHT_DECAY * coefficients)
        chunks = np.array_split(inputs, len(inputs) // 2048 + 1)
        log_odds = [_compute_activations(coefficients, chunk)[1] for chunk in chunks]
        errors = np.abs(expit(np.concatenate(log_odds)) - targets)
    return coefficients


def fit_ensemble(features, targets, weights, seed):
    """Return the mean of independent fits, in the layout of `fastdpc._core.compute_log_odds`."""
    rng, width = np.random.default_rng(seed), features.shape[1]
    weights = weights / weights.sum()
    sample = rng.choice(len(features), POOL_SIZE, p=weights)
    mean, deviation = features[sample].mean(axis=0), features[sample].std(axis=0) + 1e-3
    inputs = (features - mean) / deviation
    data = inputs, np.float32(targets), weights, inputs[sample]
    members = np.array([_fit_member(rng, *data) for _ in range(MEMBER_COUNT)], float)
    members[:, :width] /= deviation[:, None]
    members[:, width] -= mean @ members[:, :width]
    members[:, -1] /= MEMBER_COUNT
    return members.reshape(-1, UNIT_COUNT)
