"""What a run says of its own answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pinnrun.arrays import Array
from pinnrun.estimation.agreement import Column, Wild
from pinnrun.estimation.outputs import OutputError
from pinnrun.representation.smoothness import Smoothness


@dataclass(frozen=True)
class Finding:
    """One reason not to trust a run, in plain words, and the override to try next."""

    cause: str
    text: str
    remedy: str


@dataclass(frozen=True, eq=False)
class Verdict:
    """`status` is trusted, fitted, inaccurate, estimated or unreliable.

    `errors` has each field's estimated RMS error over its RMS variation, and `output_errors` each output's error,
    unless it is unreliable. `maps` has each field's estimated absolute error at `points`, in the user's units.
    `deviations` has the standard deviation of each unknown constant that has one, and `correlations` those between
    them. `noise_errors` are the parts of `errors` that the observations' noise and the priors leave.
    `network_errors` are the fields' errors before any patches, where they are known. `columns` and `wild` say how the
    answer agrees with the readings, and `priors` has the likeliest prior of each unknown function.
    """

    status: str
    tolerance: float | None
    errors: Mapping[str, float]
    output_errors: Mapping[str, OutputError]
    points: Array
    maps: Mapping[str, Array]
    where: str = ""
    findings: tuple[Finding, ...] = ()
    deviations: Mapping[str, float] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()
    network_errors: Mapping[str, float] | None = None
    correlations: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    noise_errors: Mapping[str, float] = field(default_factory=dict)
    columns: tuple[Column, ...] = ()
    wild: tuple[Wild, ...] = ()
    priors: Mapping[str, Smoothness] = field(default_factory=dict)

    def overruled(self, finding: Finding) -> "Verdict":
        """Unreliable for that reason, and so without the errors that only a credible verdict has."""
        return replace(
            self,
            status="unreliable",
            findings=(finding,),
            output_errors={},
            network_errors=None,
            deviations={},
            correlations={},
        )
