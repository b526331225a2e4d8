"""The report of `train micrographs`."""

from edge.core.manifest import Classes, Manifest
from quantize.data.progress import Progress
from quantize.micrographs.architectures import STOCK
from quantize.micrographs.assessment import Assessment
from quantize.micrographs.study import Study
from quantize.report.page import Report
from quantize.report.plots import new_figure
from quantize.report.wording import shown

_MAX_LISTED = 200


def training_report(manifest: Manifest, assessment: Assessment) -> Report:
    study = assessment.study
    report = Report(f"Micrograph network {manifest.name}", manifest)
    report.text(_method(study))
    for number, target in enumerate(manifest.targets):
        report.predictions(assessment.predictions(number))
        if isinstance(target, Classes) and not target.reported:
            report.text(chance_warning(target.name))
        figures = manifest.validation[target.name]
        report.table(
            ["Over the splits", "Mean", "SD"],
            [
                (name, shown("har", figures[f"{key}_mean"]), shown("har", figures[f"{key}_sd"]))
                for key, name in (
                    ("har1", "HAR, from one field"),
                    ("har5", f"HAR₅, from a sample's fields ({study.data.spec.fields})"),
                )
            ],
        )
    report.heading("Quantization")
    keys = ["float_har5", "int8_har5", "int8_agreement"]
    report.table(
        ["Target", "HAR₅ in float", "HAR₅ in int8", "Fields on which they agree"],
        [
            (name, *(shown("har", row[key]) for key in keys))
            for name, row in manifest.validation.items()
        ],
    )
    if all(graph.precision != "int8" for graph in manifest.graphs):
        report.text("int8 lost more than one point, so the bundle holds only the float graph.")
    _learning(report, study)
    if left_out := study.data.left_out:
        report.heading(f"Pictures left out: {len(left_out)}")
        report.table(["Picture", "Why"], list(left_out.items())[:_MAX_LISTED])
    return report


def add_baselines(report: Report, study: Study, on_progress: Progress) -> None:
    """What the globules' sizes and shapes tell on the same splits, for targets of two classes."""
    from quantize.micrographs.distributions import baseline_figures, measure_sizes

    data, sizes = study.data, measure_sizes(study.data, on_progress)
    folds = [(split.train, split.test) for split in study.splits]
    report.heading("From the globules alone")
    report.text("A network that does no better than these may only be measuring globules.")
    report.table(
        ["Target", "Method", "HAR₅"],
        [
            (name, method, shown("har", figure))
            for target, name in enumerate(data.targets)
            if len(data.classes[target]) == 2
            for method, figure in baseline_figures(data, sizes, target, folds).items()
        ],
    )


def chance_warning(target: str) -> str:
    return (
        f"Validation could not tell {target} from chance, so a unit will not report it."
        " More samples, from more groups, may help."
    )


def _method(study: Study) -> str:
    data, recipe = study.data, study.recipe
    network = "the compact network"
    if recipe.arch in STOCK:
        start = "pretrained" if recipe.arch in recipe.pretrained else "random"
        network = f"timm's {STOCK[recipe.arch].timm_name.partition('.')[0]}, from {start} weights"
    if recipe.teacher:
        network += f", distilled from {recipe.teacher}"
    return (
        f"Trained on {len(data.fields)} pictures in {data.groups.max() + 1} groups, as gray"
        f" squares of {data.spec.side_px} pixels at {data.spec.pixel_um:g} µm: {network}, with"
        f" {'power-set' if recipe.power_set else 'single'} labels. The figures are from"
        f" {recipe.repeats} random splits, each tested on groups that its network never saw."
        " The bundle holds one more network, trained on every picture."
    )


def _learning(report: Report, study: Study) -> None:
    report.heading("Training")
    figure, (left, right) = new_figure(2)
    for split, fit in zip(study.splits, study.fits, strict=True):
        epochs = range(1, len(fit.losses) + 1)
        (line,) = left.plot(epochs, fit.losses, marker=".")
        if split.validation is not None:
            scores = [100 * score for score in fit.scores]
            right.plot(
                epochs, scores, marker="o", markevery=[fit.epochs - 1], color=line.get_color()
            )
    left.set(xlabel="Epoch", ylabel="Training loss")
    right.set(xlabel="Epoch", ylabel="Lowest validation HAR₅, %")
    report.figure(
        figure,
        "A line for each split; a dot on the right marks the epoch that was kept."
        " If those lines are still rising at the end, train for more epochs."
        " A split with no groups to spare for validation has none there, and keeps its last epoch.",
    )
