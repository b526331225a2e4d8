"""One self-contained HTML page: text, tables and pictures, added in reading order."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from edge.core.atomic import write_atomically
from edge.core.manifest import Manifest, SpectrumInput
from edge.core.reading import Pixels
from quantize.data.metrics import Figures, Predictions
from quantize.report.plots import agreement_plot
from quantize.report.wording import GLOSSARY, shown, summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Report:
    """A page that opens with what the bundle is. All text is escaped."""

    def __init__(self, title: str, manifest: Manifest) -> None:
        self._title = title
        self._manifest = manifest
        self._blocks: list[dict[str, Any]] = []

    def heading(self, text: str) -> None:
        self._blocks.append({"kind": "heading", "text": text})

    def text(self, text: str) -> None:
        self._blocks.append({"kind": "text", "text": text})

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        cells = [[shown("", cell) for cell in row] for row in rows]
        self._blocks.append({"kind": "table", "header": header, "rows": cells})

    def figure(self, figure: Figure, caption: str) -> None:
        png = io.BytesIO()
        figure.savefig(png, format="png", metadata={"Software": None})
        self._image(png.getvalue(), caption)

    def picture(self, pixels: Pixels, caption: str) -> None:
        """A gray or BGR picture."""
        import cv2

        self._image(cv2.imencode(".png", pixels)[1].tobytes(), caption)

    def predictions(self, predictions: Predictions) -> None:
        """A section on one target: its figures, and a plot or a confusion matrix."""
        figures = predictions.figures()
        self.heading(predictions.name)
        self.text(summary(figures))
        if predictions.numeric:
            self.figure(
                agreement_plot(predictions),
                "Each dot is a sample. Left: a perfect result lies on the line."
                " Right: about 19 errors in 20 should lie between the dashes, with no trend.",
            )
        else:
            self._classes(figures)
        self.table(
            ["Figure", "Value", "Meaning"],
            [
                (name, shown(key, figures[key]), meaning)
                for key, (name, meaning) in GLOSSARY.items()
                if key in figures
            ],
        )

    def save(self, path: Path) -> None:
        pages = jinja2.Environment(loader=jinja2.PackageLoader("quantize.report"), autoescape=True)
        page = pages.get_template("report.html").render(
            title=self._title,
            simulated=self._manifest.data == "simulated",
            facts=_facts(self._manifest),
            blocks=self._blocks,
        )
        write_atomically(path, page.encode())

    def _classes(self, figures: Figures) -> None:
        classes = figures["classes"]
        self.table(
            ["Actual class", *(f"Called {name}" for name in classes)],
            [(name, *row) for name, row in zip(classes, figures["confusion"], strict=True)],
        )
        keys = ["sensitivity", "specificity", "mcc", "false_accusation"]
        self.table(
            ["Class", "Found (sensitivity)", "Others cleared (specificity)", "MCC",
             "Others accused, at most"],
            [(name, *(shown(key, figures[key][name]) for key in keys)) for name in classes],
        )  # fmt: skip

    def _image(self, png: bytes, caption: str) -> None:
        self._blocks.append(
            {"kind": "image", "png": base64.b64encode(png).decode(), "text": caption}
        )


def _facts(manifest: Manifest) -> dict[str, str]:
    spec = manifest.input
    facts = {
        "Bundle": manifest.name,
        "Data": manifest.data,
        "Spectra": f"{spec.signal}, {len(spec.wavelength_nm)} channels,"
        f" {spec.wavelength_nm[0]:.0f}-{spec.wavelength_nm[-1]:.0f} nm"
        if isinstance(spec, SpectrumInput)
        else None,
        "Instrument": manifest.instrument,
        "Serial number": manifest.serial,
        "Milk": manifest.milk,
        "Preparation": "; ".join(manifest.preparation),
        "Temperature": manifest.temperature_c and "{:g}-{:g} °C".format(*manifest.temperature_c),
    }
    return {name: value for name, value in facts.items() if value}
