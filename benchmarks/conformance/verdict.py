"""The comparison of a scenario's two sides."""

from dataclasses import dataclass

from benchmarks.conformance.harms import Harm
from benchmarks.conformance.run import Outcome
from benchmarks.conformance.scenario import Scenario


@dataclass(frozen=True)
class Verdict:
    scenario: Scenario
    plain: Outcome
    managed: Outcome

    @property
    def shared(self) -> list[Harm]:
        """The harms that are no fault of Foldline's, since plain OpenCode suffers them in the same turn."""
        both = (harm for harm in self.managed.harms if harm in self.plain.harms)
        return [harm for harm in both if harm.kind.is_refusal or not self.scenario.must_finish]

    @property
    def faults(self) -> list[str]:
        harms = (harm for harm in self.managed.harms if harm not in self.shared)
        faults = [f"{harm} (without Foldline too)" if harm in self.plain.harms else str(harm) for harm in harms]
        if self.plain.broke:
            faults.append(f"it broke off without Foldline: {self.plain.broke}")
        return faults + self._not_shown

    @property
    def _not_shown(self) -> list[str]:
        gaps = [f"not so: {what}" for what in self.managed.missing]
        if self.managed.broke:
            gaps.append(f"it broke off: {self.managed.broke}")
        return gaps or ([] if self.managed.shown else ["it checks nothing that Foldline did"])

    @property
    def better(self) -> bool:
        return bool(self.plain.harms) and not self.managed.harms and not self.faults
