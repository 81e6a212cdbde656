"""Carrying out a plan: its rounds on all cores, with checkpoints on the way, to the end or until it is stopped."""

from os import PathLike

from threadpoolctl import threadpool_limits

from causal_ppl.inference.driver import Driver, Job, as_ctrl_c
from causal_ppl.inference.mcmc.run.checkpoint import Checkpoint
from causal_ppl.inference.mcmc.run.plan import DONE, Plan, Run
from causal_ppl.results.result import Result


def _job(plan: Plan, run: Run, index: int) -> Job:
    for chain in plan.advance(index, run.chains[index], run.round):
        steps = chain.sweeps - run.chains[index].sweeps
        run.chains[index] = chain
        yield steps


def _round(plan: Plan, run: Run, driver: Driver, checkpoint: Checkpoint | None) -> None:
    def save_if_due() -> None:
        if checkpoint:
            checkpoint.save_if_due(run)

    plan.prepare(run)
    jobs = [_job(plan, run, index) for index, chain in enumerate(run.chains) if chain.sweeps < run.round.end]
    driver.run(jobs, sum(run.round.end - chain.sweeps for chain in run.chains), save_if_due, plan.one_by_one)
    save_if_due()


def execute(plan: Plan, path: str | PathLike[str] | None, max_seconds: float | None, progress: bool | None) -> Result:
    """`path` names the checkpoint. Without one, SIGTERM ends the program as it always does."""
    if path is None:
        return _execute(plan, plan.start(), None, max_seconds, progress)
    checkpoint = Checkpoint(path, plan)
    with checkpoint.held():
        run = checkpoint.saved_run() or plan.start()
        with as_ctrl_c("SIGTERM"):
            return _execute(plan, run, checkpoint, max_seconds, progress)


def _execute(
    plan: Plan, run: Run, checkpoint: Checkpoint | None, max_seconds: float | None, progress: bool | None
) -> Result:
    # The chains already take every core.
    with threadpool_limits(1, "blas"), Driver(plan.method, max_seconds=max_seconds, progress=progress) as driver:
        try:
            while run.round.phase != DONE and not driver.stopped:
                _round(plan, run, driver, checkpoint)
                if not driver.stopped:
                    run = plan.after(run)
        except KeyboardInterrupt:
            driver.stopped = driver.INTERRUPTED
            if not any(chain.sweeps for chain in run.chains):
                raise
        run = Run(run.round, list(run.chains))  # A slice that is still under way changes the old list only.
        stopped = None if run.round.phase == DONE else driver.stopped
        if checkpoint and stopped:  # First, in case a scheduler's kill follows its request.
            checkpoint.save(run)
        try:
            result = plan.result(run, stopped)
        except KeyboardInterrupt:  # A stopped run's result takes less time.
            if stopped:
                raise
            stopped = driver.INTERRUPTED
            result = plan.result(run, stopped)
        if checkpoint and not stopped:
            checkpoint.save(run, result)
    return result
