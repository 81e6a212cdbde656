"""The plan of `mcmc`: warm up, then sample in rounds that double in length, and temper where that is called for.

No chain is ever restarted or left out for how it fares. That would make chains agree on the highest mode, which need
not be the heaviest.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from causal_ppl.causal import directions
from causal_ppl.inference.adaptation.adaptation import Adaptation
from causal_ppl.inference.experience.calibration import Calibration
from causal_ppl.inference.experience.mixture import mixed
from causal_ppl.inference.mcmc.initialisation.warm_up import warm_up
from causal_ppl.inference.mcmc.kernel.state import WHOLE_GRAPH
from causal_ppl.inference.mcmc.notices import hidden_notice, leak_notice, modes_notice, precision_notice
from causal_ppl.inference.mcmc.run import budget, guidance, surrogate, tempering
from causal_ppl.inference.mcmc.run.chain import Chain, Samples
from causal_ppl.inference.mcmc.run.plan import (
    DONE,
    SAMPLING,
    SETTLING,
    TUNING,
    WARM_UP,
    Plan,
    Round,
    Run,
    acceptance_rates,
)
from causal_ppl.inference.mcmc.run.revisits import revisits
from causal_ppl.inference.mcmc.run.setup import Setup
from causal_ppl.model.problem import Problem
from causal_ppl.results import build
from causal_ppl.results.diagnostics import PRECISE_ESS, UNCOMPARED, Diagnosis
from causal_ppl.results.draws import Draws
from causal_ppl.results.result import Result

RUNGS = 4  # of a default run that turns to tempering
PLAIN_SHARE = 0.25  # of the step limit: for agreeing without tempering, and for more precision once the chains agree
_TUNING_ROUNDS = 4
_GUIDED_FROM = 200  # sweeps; a shorter run is over before a surrogate would pay
_PILOT_SWEEPS = 25  # of each chain, from which the surrogate is chosen
_MORE_PARTITION_SWEEPS = 3  # in each sweep, while they settle and once the chains prove slow to agree
_LEAST_ACCEPTANCE = 0.03  # of whole graphs, below which the partitions are not worth their time


def as_draws(records: list[Samples], most: int) -> Draws:
    """Up to `most` draws from each chain, evenly spaced and ending with its last."""
    lengths = [len(record["log_joint"]) for record in records]
    count = min(most, *lengths)
    picks = [np.arange(1, count + 1) * length // count - 1 for length in lengths]
    stacked = {name: np.stack([r[name][pick] for r, pick in zip(records, picks, strict=True)]) for name in records[0]}
    classes, graphs = stacked.pop("classes", None), stacked.pop("graphs", None)
    children, covariances = stacked.pop("children", None), stacked.pop("covariances", None)
    return Draws(stacked, classes, graphs, children=children, covariances=covariances)


class Sampling(Plan):
    method = "mcmc"

    def __init__(
        self,
        adaptation: Adaptation,
        seed: int,
        chains: int,
        draws: int | None,
        iterations: int | None,
        temperatures: int | None,
        calibration: Calibration | None,
    ) -> None:
        """Without a `calibration`, the result is the model's plain posterior."""
        problem = adaptation.sampled
        usual = budget.warm_up_length(problem)
        length = usual if iterations is None else budget.warm_up_for(iterations, usual)
        super().__init__(problem, seed, chains, length, maximise=False)
        self._draws, self._iterations, self._temperatures = draws, iterations, temperatures
        self._calibration = calibration
        self._adaptation = adaptation
        self._last_diagnosis: tuple[int, Diagnosis] | None = None  # with the sweep at which it was made
        self._guided: Setup | None = None  # with the run's surrogate, which is chosen once

    @property
    def asked(self) -> Problem:
        return self._adaptation.asked

    @property
    def options(self) -> dict[str, Any]:
        chains = len(self.sweepers)
        return {
            "chains": chains,
            "draws": self._draws,
            "iterations": self._iterations,
            "temperatures": self._temperatures,
        }

    def prepare(self, run: Run) -> None:
        for sweeper in self.sweepers:
            sweeper.revisits = run.round.revisits
        if run.round.guide is not None:
            self._guided = self._guided or self.setup.guided(run.round.guide, run.chains[0].frozen)
            for sweeper in self.sweepers:
                sweeper.keep_to(self._guided.with_partition_sweeps(run.round.partition_sweeps))

    def advance(self, index: int, chain: Chain, current: Round) -> Iterator[Chain]:
        sweeper = self.sweepers[index]
        if current.phase == WARM_UP:
            return warm_up(sweeper, chain, current.end)
        temperatures = tempering.temperatures(self.problem, current.inverse_temperatures)
        return sweeper.sweeps(chain, current.end, temperatures, current.recorded_sweeps)

    def after(self, run: Run) -> Run:
        if budget.is_wide(self.problem) and run.round.phase in (WARM_UP, SAMPLING):
            found = as_draws([chain.draws or self.snapshot(chain) for chain in run.chains], max(run.round.draws, 1))
            run = Run(run.round._replace(revisits=revisits(found, run.round.revisits)), run.chains)
        if run.round.phase == WARM_UP:
            return self._after_warm_up(run)
        if run.round.phase == SETTLING:
            return self._after_settling(run)
        if run.round.phase == TUNING:
            return self._after_tuning(run)
        return self._until_agreed(run) if self._iterations is None else self._exactly(run)

    def _after_warm_up(self, run: Run) -> Run:
        classes = max(int(chain.classes[0].max()) + 1 for chain in run.chains)
        confounded = 2 * sum(chain.equations.size > 0 for chain in run.chains) >= len(run.chains)
        limit = self._iterations or budget.step_limit(self.problem, classes, confounded=confounded)
        size = len(self.problem.start)
        usual = 4000 if size <= 12 else 1000 if size <= 2000 else 100
        if self.setup.layers:  # Each draw then takes long to read.
            usual = int(np.clip(4e6 // (size**2 * self.setup.layers), min(usual, 200), min(usual, 1000)))
        first_round = limit // (7 if budget.is_wide(self.problem) else 3)  # A first of three shows what to revisit.
        draws = self._draws or min(usual, self._iterations or max(100, first_round))
        frozen = run.chains[0].latent
        run = Run(run.round._replace(limit=limit, draws=draws), [replace(chain, frozen=frozen) for chain in run.chains])
        can_be_guided = surrogate.applies(self.problem) and budget.candidate_count(self.problem) > 0
        return self._settling(run) if can_be_guided and limit >= _GUIDED_FROM and not confounded else self._ladder(run)

    def _settling(self, run: Run) -> Run:
        """A round in which the surrogate's partitions leave their start, and may lead the chains to better modes."""
        sweeper = self.sweepers[0]
        pilots = [sweeper.aside(chain, _PILOT_SWEEPS, sweeper.prior).draws for chain in run.chains]
        start = run.round.end
        end = start + self.warm_up // 8
        settling = run.round._replace(
            phase=SETTLING,
            start=start,
            end=end,
            warm_up=end,
            guide=guidance.guide_from(sweeper, run.chains, as_draws(pilots, _PILOT_SWEEPS)),
            partition_sweeps=_MORE_PARTITION_SWEEPS,
        )
        return Run(settling, [chain.with_rungs(1) for chain in run.chains])

    def _after_settling(self, run: Run) -> Run:
        tried, taken = np.sum([chain.acceptance[WHOLE_GRAPH] for chain in run.chains], axis=0)
        is_used = taken >= _LEAST_ACCEPTANCE * tried or len(self.problem.start) <= surrogate.COMPLETE_UP_TO
        return self._ladder(Run(run.round._replace(partition_sweeps=int(is_used)), run.chains))

    def _ladder(self, run: Run) -> Run:
        inverse_temperatures = tempering.first_ladder(self.problem, self._temperatures or 1)
        return (
            self._tuning(run, 0, inverse_temperatures)
            if len(inverse_temperatures) > 1
            else self._first_round(run, inverse_temperatures)
        )

    def _tuning(self, run: Run, number: int, inverse_temperatures: tempering.InverseTemperatures) -> Run:
        start = run.round.end
        end = start + 2 * max(self.warm_up // 16, 5)  # An even number, so that every pair of rungs has as many turns.
        tuning = run.round._replace(
            phase=TUNING,
            number=number,
            start=start,
            end=end,
            warm_up=end,
            recorded=0,
            inverse_temperatures=inverse_temperatures,
        )
        return Run(tuning, [chain.with_rungs(len(inverse_temperatures)) for chain in run.chains])

    def _after_tuning(self, run: Run) -> Run:
        rates = tempering.swap_rates(run.chains, run.round.start)
        inverse_temperatures = tempering.respaced(self.problem, run.round.inverse_temperatures, rates)
        number = run.round.number + 1
        return (
            self._tuning(run, number, inverse_temperatures)
            if number < _TUNING_ROUNDS
            else self._first_round(run, inverse_temperatures)
        )

    def _first_round(self, run: Run, inverse_temperatures: tempering.InverseTemperatures) -> Run:
        start, draws = run.round.end, run.round.draws
        length = draws if self._iterations is None else self._iterations >> self._halvings(draws)
        first = run.round._replace(
            phase=SAMPLING,
            number=0,
            start=start,
            end=start + length,
            warm_up=start,
            recorded=draws,
            inverse_temperatures=inverse_temperatures,
        )
        return Run(first, [chain.with_rungs(len(inverse_temperatures)) for chain in run.chains])

    def _halvings(self, draws: int) -> int:
        assert self._iterations is not None
        return max(1, (self._iterations // (8 * draws)).bit_length()) - 1

    def _exactly(self, run: Run) -> Run:
        """Spread the draws over all the sweeps, thinning them on the way, so that a stopped run has its full count."""
        assert self._iterations is not None
        current = run.round
        chains = run.chains
        draws = run.round.draws
        if current.number:
            chains = [
                chain.keeping(np.r_[1 + draws % 2 : draws : 2, draws : draws + current.recorded]) for chain in chains
            ]
        halvings = self._halvings(draws) - current.number - 1
        if halvings < 0:
            return Run(current._replace(phase=DONE), chains)
        end = current.warm_up + (self._iterations >> halvings)
        return Run(
            current._replace(number=current.number + 1, start=current.end, end=end, recorded=draws - draws // 2), chains
        )

    def _until_agreed(self, run: Run) -> Run:
        """Judge the last two rounds. Go on while the chains disagree, and a little further for precision."""
        current = run.round
        draws = run.round.draws
        previous = run.round.end - run.round.start
        if current.number == 0:  # Draws from before tempering began were kept only in case the run was stopped.
            run = Run(current, [chain.keeping(slice(-draws, None)) for chain in run.chains])
        diagnosis = self._diagnosis(run)
        tempered = len(current.inverse_temperatures) > 1
        if current.partition_sweeps and not diagnosis.converged:
            current = current._replace(partition_sweeps=1 if tempered else _MORE_PARTITION_SWEEPS)
        # A second round adds to the first, while each later one takes the place of the last but one.
        nearly = current.number == 0 and diagnosis.converged and diagnosis.worst[1] > 0.7 * PRECISE_ESS
        wanted = previous if nearly else 2 * previous
        in_all, in_plain_share = self._sweeps_left(current, 1), self._sweeps_left(current, PLAIN_SHARE)

        may_temper = not tempered and self._temperatures is None and in_all >= 3 * RUNGS * draws
        may_temper &= tempering.can_be_tempered(run.chains)
        if may_temper and not diagnosis.converged and wanted > in_plain_share:
            return self._tuning(run, 0, tempering.first_ladder(self.problem, RUNGS))
        length = min(wanted, in_plain_share if diagnosis.converged and not tempered else in_all) // draws * draws
        if diagnosis.precise or length < previous:
            return Run(current._replace(phase=DONE), run.chains)
        # Keep the round just finished, thinned to the spacing of the next.
        chains = [chain.keeping(slice(-draws, None, round(length / previous))) for chain in run.chains]
        return Run(current._replace(number=current.number + 1, start=current.end, end=current.end + length), chains)

    def _sweeps_left(self, current: Round, share: float) -> int:
        """Within this share of the step limit, against which a sweep counts once for each rung."""
        rungs = len(current.inverse_temperatures)
        spent = current.warm_up - self.warm_up + rungs * (current.end - current.warm_up)
        return (int(share * current.limit) - spent) // rungs

    def _diagnosis(self, run: Run) -> Diagnosis:
        """Of a run at the end of a round. The last one is kept, since the result needs it again."""
        if self._last_diagnosis is None or self._last_diagnosis[0] != run.round.end:
            found = as_draws([chain.draws for chain in run.chains], run.round.draws)
            self._last_diagnosis = run.round.end, build.diagnosed(self.problem, found)
        return self._last_diagnosis[1]

    def result(self, run: Run, stopped: str | None, *, interim: bool = False) -> Result:
        current = run.round
        chains = run.chains
        notices = []
        if all(chain.records for chain in chains):
            found = as_draws([chain.draws for chain in chains], current.draws)
        else:
            found = as_draws([self.snapshot(chain) for chain in chains], 1)
            notices.append("A chain was still warming up, so each chain's one draw is only where it then stood.")
        if interim:
            diagnosis = UNCOMPARED
        else:
            diagnosis = build.diagnosed(self.problem, found) if stopped else self._diagnosis(run)
            notices += leak_notice(self.problem, found)
        sweeps = max(min(chain.sweeps for chain in chains) - current.warm_up, 0)
        details: dict[str, Any] = {"acceptance": acceptance_rates(chains), "tempering": None}
        if len(current.inverse_temperatures) > 1 and sweeps:
            details["tempering"] = tempering.account(
                self.problem, current.inverse_temperatures, chains, current.warm_up
            )
        findings = None
        notices += self._adaptation.notices
        if self._calibration is not None and not interim:
            found, details[directions.EXPERIENCE] = mixed(
                self.setup,
                build.described(self.problem, found),
                chains,
                self._calibration,
                budget.orders(current.warm_up + sweeps, stopped=bool(stopped)),
                self.seed,
            )
            found, findings, doubts = self._adaptation.doubted(
                found, self.seed, is_borne_out=not details[directions.EXPERIENCE]
            )
            notices += doubts
        found = self._adaptation.spread(found)
        blanks = [chain.latent for chain in chains if self.problem.has_blanks]
        if not stopped and self._iterations is None:
            notices += precision_notice(diagnosis)
        settings = {"chains": len(chains), "draws": found.shape[1], "iterations": sweeps, "warm_up": current.warm_up}
        if self.problem.hidden.most:
            settings["hidden"] = self.problem.hidden.most
            notices += hidden_notice(found, self.problem.hidden.most)
        return build.from_draws(
            self.asked,
            found,
            kind="posterior",
            settings=settings | {"temperatures": len(current.inverse_temperatures)},
            diagnosis=diagnosis,
            details=details,
            blanks=blanks if self.asked.evidence is self.problem.evidence else (),
            findings=findings,
            stopped=stopped,
            notices=notices + ([] if stopped else modes_notice(self.problem, chains, details["tempering"])),
        )
