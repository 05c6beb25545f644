"""The report: one HTML page that needs no network, no script and no other file."""

import base64
import os
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from plomdist import Destination, Learned, PlomError, __version__
from plomdist.report.canvas import as_svg, page_style
from plomdist.report.plots import Plots

_WORST_TARGETS = 12
_MOST_TARGETS = 5000
_MOST_COLUMNS = 250


def report_html(learned: Learned, columns: Any = None, *, title: str = "Learned samples") -> str:
    """The report's text. `columns` are those whose densities, scatter plots and sensitivities it shows."""
    plots, quality, diagnostics = Plots(learned, columns), learned.quality, learned.diagnostics
    wanted = {
        "densities": True,
        "scatter": len(plots.indices) > 1,
        "likeness": True,
        "newton": bool(diagnostics.constraints and diagnostics.history),
        "inputs": bool(diagnostics.constraints and len(learned.model.inputs_)),
        "spectra": learned.model.law_ == "reduced",
    }
    with page_style():
        images = {name: as_svg(getattr(plots, name)()) for name, possible in wanted.items() if possible}
        fields, sensitivities = _numbered("field", plots.fields()), _numbered("sensitivity", plots.sensitivities())
    listed = quality.columns.iloc[:: -(-len(quality.columns) // _MOST_COLUMNS)]
    return _template().render(
        title=title,
        version=__version__,
        learned=learned,
        model=learned.model,
        diagnostics=diagnostics,
        quality=quality,
        plotted=len(plots.indices),
        images={name: base64.b64encode(image).decode() for name, image in (images | fields | sensitivities).items()},
        fields=list(fields),
        sensitivities=list(sensitivities),
        columns=listed.to_dict("records"),
        worst_targets=diagnostics.worst_targets(_WORST_TARGETS).to_dict("records"),
        targets=diagnostics.worst_targets(_MOST_TARGETS).sort_index().to_dict("records"),
    )


def write_report(
    learned: Learned,
    path: str | os.PathLike[str],
    columns: Any = None,
    *,
    title: str = "Learned samples",
    overwrite: bool = False,
) -> None:
    """Write the report on `learned` to the .html file `path`. The other arguments are those of `report_html`."""
    path = Path(path).expanduser()
    # The ending also keeps `overwrite` off a data file that was named by mistake.
    if path.suffix.lower() not in (".html", ".htm"):
        raise PlomError(f"A report is a web page, and {path} is not named as one. End its name in .html.")
    with Destination(path, overwrite).draft() as draft:
        page = report_html(learned, columns, title=title).encode(errors="replace")
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(page)


def _numbered(kind: str, figures: dict[str, Figure]) -> dict[str, bytes]:
    return {f"{kind}-{place}": as_svg(figure) for place, figure in enumerate(figures.values(), 1)}


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["show"] = _show
    return environment.from_string(files("plomdist.report").joinpath("page.html.jinja").read_text("utf-8"))


def _show(value: float, form: str = ",") -> str:
    return format(value, form) if value == value else "–"
