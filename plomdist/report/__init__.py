"""A result as pictures, and as one page."""

from plomdist.report.page import report_html, write_report
from plomdist.report.plots import Plots

__all__ = ["Plots", "report_html", "write_report"]
