from types import SimpleNamespace

from thesis_ml.optimize._methods.scheduler import WeightedFairScheduler


def test_scheduler_allocates_evaluations_by_weight_and_cost_factor():
    evaluator, eval_counts = SimpleNamespace(n_evals=0), [0, 0, 0]
    scheduler = WeightedFairScheduler([1.0, 2.0, 2.0], evaluator)
    turn_lengths, cost_factors = [1, 5, 1], [1, 1, 4]
    while evaluator.n_evals < 350:
        index = scheduler.select_task()
        with scheduler.charge_task(index, cost_factors[index]):
            evaluator.n_evals += turn_lengths[index]
        eval_counts[index] += turn_lengths[index]
    assert eval_counts == [100, 200, 50]
