"""`lactoscreen train photos`."""

from pathlib import Path
from typing import Any

import click

from edge.core.errors import InputError
from edge.core.photo_input import Patch, PhotoInput
from edge.files.labels import read_labels
from quantize.cli.options import Training, check_outputs, train_options
from quantize.cli.progress import progress
from quantize.data.progress import portion
from quantize.export.photos import photo_bundle
from quantize.photos.calibration import calibrate, kennard_stone_test
from quantize.photos.dataset import PhotoSet, photo_set
from quantize.photos.ensemble import block_shares
from quantize.photos.models import Kernels
from quantize.photos.paper import CLASSIFIERS, REGRESSORS
from quantize.report.photos import photo_report


@click.command()
@click.argument("labels", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--target", required=True, metavar="COL", help="The column to predict.")
@click.option("--group", metavar="COL", help="Photos that belong together.  [default: sample]")
@click.option(
    "--method",
    type=click.Choice(["auto", "paper", *REGRESSORS, *CLASSIFIERS]),
    default="auto",
    show_default=True,
    help="paper is SVR or SVM on the paper's 125 features, with its other methods in the report.",
)
@click.option("--levels", is_flag=True, help="Take each number of the target as a class.")
@click.option(
    "--split",
    type=click.Choice(["grouped", "kennard-stone"]),
    default="grouped",
    show_default=True,
    help="Which photos the reported figures are from.",
)
@click.option(
    "--patch",
    type=(float, float, float, float),
    metavar="LEFT TOP WIDTH HEIGHT",
    help="Where a gray reference card lies in every photo, as shares of the frame.",
)
@train_options
def photos(
    labels: Path,
    target: str,
    group: str | None,
    method: str,
    levels: bool,
    split: str,
    patch: Patch | None,
    training: Training,
) -> None:
    """Learn a number or a class from the dish photos that the table LABELS lists.

    \b
    Example:
      lactoscreen train photos labels.csv --target added_water_pct --group cow --out water.bundle
    """
    if patch and not all(0 <= patch[k] < patch[k] + patch[k + 2] <= 1 for k in (0, 1)):
        raise InputError("--patch must lie within the frame, such as 0.03 0.42 0.07 0.16")
    listed = read_labels(labels)
    check_outputs(training.out, training.report, *listed.files)
    spec = PhotoInput("appearance" if method == "auto" else "paper", patch)
    with progress("Training") as advance:
        data = photo_set(
            listed,
            target,
            spec,
            group=group,
            levels=levels or method in CLASSIFIERS,
            on_progress=portion(advance, 0, 0.6),
        )
        methods = _methods(method, data)
        step = 0.4 / len(methods)
        fits = [
            calibrate(data, name, portion(advance, 0.6 + k * step, 0.6 + (k + 1) * step))
            for k, name in enumerate(methods)
        ]
        results = {
            fit.method: fit.predictions if split == "grouped" else kennard_stone_test(data, fit)
            for fit in fits
        }
    for file, reason in data.refused.items():
        click.echo(f"Left out {file}: {reason}", err=True)
    if data.spec.close_up:
        click.echo(
            "These are close-ups, so the bundle reads the middle of the frame. It can check focus"
            " and name an empty dish only if you train on photos of the whole dish.",
            err=True,
        )

    fit = fits[0]
    facts: dict[str, Any] = {"method": fit.method, "split": split, "photos": len(data.files)}
    if method == "auto" and isinstance(fit.fitted.model, Kernels):
        facts["blocks"] = block_shares(fit.fitted.model)
    manifest = training.manifest(
        input=data.spec,
        targets=(fit.target,),
        distances=fit.distances,
        validation={target: results[fit.method].figures()},
        training=facts,
    )
    bundle = photo_bundle(manifest, fit.fitted, data.features)
    training.finish(bundle, photo_report(bundle.manifest, data, results))


def _methods(method: str, data: PhotoSet) -> list[str]:
    if method == "paper":
        return list(CLASSIFIERS if data.classes else REGRESSORS)
    if method in REGRESSORS and data.classes:
        raise InputError(
            f"--method {method} predicts a number, but {data.name} holds classes;"
            f" use {', '.join(CLASSIFIERS)} or auto"
        )
    return [method]
