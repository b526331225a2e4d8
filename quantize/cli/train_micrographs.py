"""`lactoscreen train micrographs`."""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from edge.core.manifest import Classes
from quantize.cli.options import Training, target_names, train_options
from quantize.cli.progress import progress
from quantize.micrographs.architectures import COMPACT, STOCK
from quantize.micrographs.recipe import MIN_CROP_PX, Recipe

PIXEL_UM = click.FloatRange(0.01, 1000)


@click.command()
@click.argument("labels", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--target", required=True, help="Columns of classes, such as centrifuged,frozen.")
@click.option("--pixel-um", required=True, type=PIXEL_UM, help="A pixel's size on the slide.")
@click.option("--group", help="The column that no split divides.  [default: sample]")
@click.option(
    "--arch",
    type=click.Choice([COMPACT, *STOCK]),
    default=COMPACT,
    show_default=True,
    help="All but compact are timm's, and want a GPU. nasnet-mobile is its successor, MnasNet.",
)
@click.option("--teacher", type=click.Choice(list(STOCK)), help="Train this first, and distil it.")
@click.option("--from-scratch", is_flag=True, help="Download no pretrained weights.")
@click.option(
    "--power-set/--single",
    default=None,
    help="Learn the targets' combinations, or each alone.  [default: power set if attentive]",
)
@click.option(
    "--repeats",
    type=click.IntRange(1, 100),
    default=Recipe.repeats,
    show_default=True,
    help="Random splits.",
)
@click.option(
    "--epochs",
    "max_epochs",
    type=click.IntRange(1, 60),
    default=Recipe.max_epochs,
    show_default=True,
    help="The most, if early stopping does not end them.",
)
@click.option("--epoch-crops", type=click.IntRange(2), help="The size of the first epoch.")
@click.option("--crop-px", type=click.IntRange(MIN_CROP_PX), help="The side of a training crop.")
@click.option("--learning-rate", type=click.FloatRange(0, 1, min_open=True), help="Adam's.")
@click.option(
    "--seed", type=click.IntRange(0, 2**31), default=0, help="For the splits and weights."
)
@click.option("--baselines", is_flag=True, help="Also report what globule sizes alone can tell.")
@train_options
def micrographs(
    labels: Path,
    target: str,
    pixel_um: float,
    group: str | None,
    from_scratch: bool,
    baselines: bool,
    training: Training,
    **choices: Any,
) -> None:
    """Train a network on micrographs, and write a bundle, its float weights and a report.

    LABELS has a row for each picture: its `file`, its `sample`, each target's class (empty if
    unknown) and, if there are several, its `microscope` and `pixel_um`. An interrupted run goes
    on from its last epoch when the same command is given again.

    \b
    Example:
      lactoscreen train micrographs labels.csv --target centrifuged,frozen \\
          --pixel-um 0.27 --group cow --out scope.bundle
    """
    from quantize.export.network_micrographs import export_study
    from quantize.export.network_weights import save_network
    from quantize.micrographs.dataset import gather
    from quantize.micrographs.source import read_fields
    from quantize.micrographs.study import run_study
    from quantize.micrographs.training import best_device, network_options, share_cores
    from quantize.report.micrographs import add_baselines, chance_warning, training_report

    targets = target_names(target)
    with progress("Reading") as advance:
        data = gather(read_fields(labels, targets, group, advance), targets, pixel_um)
    if data.left_out:
        name, why = next(iter(data.left_out.items()))
        _say(f"Pictures left out: {len(data.left_out)}; see the report. {name}: {why}")
    recipe = Recipe(**choices) if from_scratch else _with_weights(Recipe(**choices))
    share_cores(recipe)
    checkpoints = training.out.with_suffix(".resume")
    with progress(f"Training on the {'GPU' if best_device().type == 'cuda' else 'CPU'}") as advance:
        study = run_study(data, recipe, checkpoints, advance)
    with progress("Quantizing") as advance:
        exported = export_study(study, training.manifest, advance)
    manifest, options = exported.bundle.manifest, network_options(data, study.recipe)
    save_network(training.out, "micrographs", options, study.final.network, exported.calibration)
    report = training_report(manifest, exported.assessment)
    if baselines:
        with progress("Measuring globules") as advance:
            add_baselines(report, study, advance)
    training.finish(exported.bundle, report)
    for classes in manifest.targets:
        if isinstance(classes, Classes) and not classes.reported:
            _say(chance_warning(classes.name))
    for checkpoint in checkpoints.glob("*.checkpoint*"):  # a killed run may leave half of one
        checkpoint.unlink()
    with contextlib.suppress(OSError):  # the user may keep something else there
        checkpoints.rmdir()


def _with_weights(recipe: Recipe) -> Recipe:
    from quantize.micrographs.networks import has_weights

    stock = [arch for arch in dict.fromkeys([recipe.arch, recipe.teacher]) if arch in STOCK]
    found = tuple(filter(has_weights, stock))
    for arch in set(stock) - set(found):
        _say(f"The pretrained weights of {arch} could not be downloaded; it starts from scratch.")
    return replace(recipe, pretrained=found)


def _say(message: str) -> None:
    click.echo(message, err=True)
