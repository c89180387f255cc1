"""`python -m benches.calibration` fits AutoDPC's cut, and writes cut_model.json.

It reads no data set: all problems come from `benches.problems`.
"""

import json
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from fastdpc._peaks import scoring
from fastdpc._peaks.build import score_hierarchy

from ..problems import CALIBRATION_FAMILIES, make_problem
from .examples import RUNTIME, measure_problem
from .fit import fit_regressions
from .training_set import SEED_RANGES, create_example

REGRESSION_SEED = 3
SINGLE_CLUSTER_SEEDS = range(100_000, 101_000)
INITIAL_CONSTANTS = {
    "min_log_odds": -6,
    "root_margin": 0,
    "best_size_weight": 4,
    "size_weight": 0.7,
    "gap_weight": 1,
    "bottleneck_weight": 1.6,
    "loss_weight": 14,
}
#: The fraction of the problems of one cluster, without artifacts or noise, that must stay whole.
MIN_SINGLE_CLUSTER_RATE = 0.96
ROOT_MARGINS = np.arange(2, 10, 0.5)


def compute_single_cluster_rate(measurements, model):
    hierarchies = (score_hierarchy(RUNTIME, *measurement, model) for measurement in measurements)
    return np.mean([not hierarchy.select_best_merges(None).any() for hierarchy in hierarchies])


def raise_root_margin(model):
    """Return `model` with a root margin that keeps enough new problems of one cluster whole."""
    families = {name: CALIBRATION_FAMILIES[name] for name in ("single_blob", "single_shape")}
    problems = (make_problem(seed, families) for seed in SINGLE_CLUSTER_SEEDS)
    measurements = [
        measure_problem(problem.X, problem.sample_weight)
        for problem in problems
        if not problem.labels.any() and not problem.has_artifacts
    ]
    for margin in ROOT_MARGINS:
        model = model._replace(root_margin=margin)
        if compute_single_cluster_rate(measurements, model) >= MIN_SINGLE_CLUSTER_RATE:
            return model
    raise ValueError(f"root_margin={margin} splits too many single clusters.")


def write_model(model):
    """Write one row of coefficients on each line, with 4 significant digits."""
    round_values = np.vectorize(lambda value: float(f"{value:.4g}"))
    constants = {name: round_values(value).tolist() for name, value in model._asdict().items()}
    text = json.dumps(constants).replace("], ", "],\n")
    Path(scoring.__file__).with_name("cut_model.json").write_text(text + "\n")


def main():
    results = Parallel(n_jobs=-1, verbose=2)(
        delayed(create_example)(seed, names)
        for seeds, names in SEED_RANGES.items()
        for seed in seeds
    )
    with threadpool_limits(1):
        coefficients = fit_regressions(*zip(*results, strict=True), REGRESSION_SEED)
        model = raise_root_margin(scoring.CutModel(*coefficients, **INITIAL_CONSTANTS))
    write_model(model)
    print({name: value for name, value in model._asdict().items() if np.isscalar(value)})


if __name__ == "__main__":
    main()
