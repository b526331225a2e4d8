"""The report of a photo calibration."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from edge.core.manifest import Manifest
from edge.core.photo_input import PhotoInput
from edge.core.reading import Pixels
from edge.files.images import read_photo
from edge.vision.photo import locate
from quantize.data.metrics import Predictions
from quantize.photos.dataset import PhotoSet
from quantize.photos.models import Scaling
from quantize.photos.paper import principal_axes
from quantize.report.page import Report
from quantize.report.plots import scores_plot
from quantize.report.wording import headline

_SHOWN = 12
_TILE_PX = 150


def photo_report(manifest: Manifest, data: PhotoSet, results: dict[str, Predictions]) -> Report:
    """`results` are by method, the bundle's own first."""
    report = Report(f"Calibration {manifest.name}", manifest)
    report.text(
        f"Method {manifest.training['method']}, on {len(data.files)} photos of"
        f" {len(set(data.samples))} samples in {len(set(data.groups))} groups. The figures are"
        f" from groups that the model had not seen ({manifest.training['split']} split)."
    )
    report.predictions(next(iter(results.values())))
    if len(results) > 1:
        report.heading("The paper's methods side by side")
        report.table(["Method", "Result"], [(m, headline(p.figures())) for m, p in results.items()])
    if shares := manifest.training.get("blocks"):
        report.heading("What the model looks at")
        report.table(["Statistics", "Share"], [(b, f"{s:.0%}") for b, s in shares.items() if s])
        if shares["surround"] > 0.25:
            report.text(
                "Much rests on what surrounds the dish. If the levels were photographed on"
                " different days or in different light, mix them and take the photos again."
            )
    _principal_components(report, data)
    report.heading("The photos")
    some = data.files[:: -(-len(data.files) // _SHOWN)]
    report.picture(
        outline_sheet(some, data.spec), "Where the milk, and any reference patch, was found."
    )
    if data.refused:
        report.table(["Left out", "Why"], [(file.name, why) for file, why in data.refused.items()])
    return report


def outline_sheet(files: Sequence[Path], spec: PhotoInput, columns: int = 6) -> Pixels:
    """Small copies of the photos, with the milk outlined."""
    sheet = np.full((-(-len(files) // columns), _TILE_PX, columns, _TILE_PX, 3), 255, np.uint8)
    for number, file in enumerate(files):
        pixels = read_photo(file).pixels
        scale = (_TILE_PX - 4) / max(pixels.shape[:2])
        disc = locate(pixels, close_up=spec.close_up)
        x, y, radius = (round(16 * scale * value) for value in disc)
        tile = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        cv2.circle(tile, (x, y), radius, (0, 94, 213), 1, cv2.LINE_AA, 4)
        if spec.patch:
            box = np.rint(np.tile(tile.shape[1::-1], 2) * spec.patch).astype(int)
            cv2.rectangle(tile, box.tolist(), (178, 114, 0))
        sheet[number // columns, : tile.shape[0], number % columns, : tile.shape[1]] = tile
    return sheet.reshape(-1, columns * _TILE_PX, 3)


def _principal_components(report: Report, data: PhotoSet) -> None:
    scaled = Scaling.fit(data.features).apply(data.features)
    _, axes, variances = principal_axes(scaled)
    if len(variances) < 3:
        return
    scores = scaled @ axes[:, :3]
    names = [f"PC {k + 1} ({share:.0%})" for k, share in enumerate(variances / variances.sum())]
    report.heading("Principal components")
    for other in (1, 2):
        report.figure(
            scores_plot(scores[:, [0, other]], data.truth, (names[0], names[other])),
            f"PCA scores of the photos, by {data.name}. A lone mark is a photo worth a look.",
        )
