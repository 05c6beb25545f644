"""The verdict on a run, and its forms as text, JSON and HTML."""

from functools import cached_property
from textwrap import TextWrapper
from typing import Any

from plomdist.analysis.quality.figures import Figures, Span
from plomdist.analysis.quality.findings import Finding, findings_of
from plomdist.analysis.quality.readings import readings_of
from plomdist.analysis.quality.separation import Separation
from plomdist.results.markup import alarms, card, paragraphs, table

_HEADLINES = {
    "sound": "These checks found no fault. They do not validate the samples: only new runs can.",
    "unchecked": "No fault found, but some checks could not be made. The samples are not validated.",
    "caution": "Use with care: read the cautions first.",
    "failure": "DO NOT USE these samples as they are.",
}
_JSON_FIGURES = (
    "separation",
    "quantile_gap",
    "std_ratio",
    "correlation_gap",
    "outside_share",
    "concentration",
    "nearest_distance",
    "training_spacing",
    "own_row_share",
    "copy_share",
    "distinct_share",
    "effective_sample_size",
    "r_hat",
    "r_hat_limit",
)


class Quality(Figures):
    """Whether to trust a run: a `verdict`, the `findings` behind it, and the figures behind those.

    Print it for a summary. docs/diagnostics.md says how to read each figure. One that does not apply is None.
    """

    CAVEAT = (
        "Learned rows are smooth variations of the training rows. They carry no more information than those, "
        "and they are not anonymous: a saved result also holds the training rows."
    )

    @cached_property
    def findings(self) -> list[Finding]:
        """What a user should know, the gravest first."""
        return findings_of(self)

    @property
    def verdict(self) -> str:
        """One of "sound", "caution" and "failure"."""
        levels = {finding.level for finding in self.findings}
        return next((level for level in ("failure", "caution") if level in levels), "sound")

    @property
    def headline(self) -> str:
        """The verdict as a sentence."""
        unchecked = any(finding.topic == "unchecked" for finding in self.findings)
        return _HEADLINES["unchecked" if unchecked and self.verdict == "sound" else self.verdict]

    @property
    def readings(self) -> list[tuple[str, str, str]]:
        """Each figure in words: its name, its value, and how to read it."""
        return readings_of(self)

    def to_json(self) -> dict[str, Any]:
        """All but the tables and arrays."""
        figures = {name: getattr(self, name) for name in _JSON_FIGURES}
        return {
            "verdict": self.verdict,
            "findings": [finding._asdict() for finding in self.findings],
            "columns_examined": len(self.columns),
            **{
                name: value._asdict() if isinstance(value, Span | Separation) else value
                for name, value in figures.items()
            },
            "mean_shift": self.diagnostics.mean_shift,
            "spread_ratios": self.diagnostics.spread_ratios,
            "caveat": self.CAVEAT,
        }

    def __str__(self) -> str:
        width = max(len(name) for name, _, _ in self.readings)
        wrap = TextWrapper(105, "  ", "    ", break_on_hyphens=False).fill
        return "\n".join(
            [
                self.headline,
                *(wrap(f"{finding.level}: {finding.text}") for finding in self.findings),
                *(f"  {name:{width}}  {value}" for name, value, _ in self.readings),
            ]
        )

    def __repr__(self) -> str:
        return f"<Quality: {self.verdict}, {len(self.findings)} finding(s); print it for the figures>"

    def _repr_html_(self) -> str:
        findings = (
            (alarms if finding.level == "failure" else paragraphs)(f"{finding.level.capitalize()}: {finding.text}")
            for finding in self.findings
        )
        return card(self.headline, *findings, table(self.readings), paragraphs(self.CAVEAT))
