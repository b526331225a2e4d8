"""The options that the toolchain's commands share, and how those commands end."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click
import msgspec

from edge.core.bundle import Bundle
from edge.core.errors import InputError
from edge.core.manifest import Manifest
from edge.core.reading import Source
from quantize.data.metrics import Figures
from quantize.report.page import Report
from quantize.report.wording import headline

Command = Callable[..., None]
EXISTING = click.Path(exists=True, path_type=Path)
FILE_TO_WRITE = click.Path(dir_okay=False, path_type=Path)

format_option = click.option(
    "--format", "output_format", type=click.Choice(["table", "json"]), default="table"
)
out_option = click.option("--out", required=True, type=FILE_TO_WRITE, help="The bundle to write.")
report_option = click.option(
    "--report", type=FILE_TO_WRITE, help="The HTML report.  [default: beside the bundle]"
)


@dataclass(frozen=True)
class Training:
    """What the user said about the bundle to be made."""

    out: Path
    report: Path | None
    name: str | None
    instrument: str | None
    milk: str | None
    simulated: bool
    preparation: tuple[str, ...]
    temperature: tuple[float, float] | None
    output_format: str

    def manifest(self, *, source: Source | None = None, **described: Any) -> Manifest:
        """A manifest of these options and `described`. `source` is what the readings state."""
        source = source or Source()
        return Manifest(
            name=self.name or self.out.stem,
            data="simulated" if self.simulated or source.simulated else "measured",
            instrument=self.instrument or source.instrument,
            milk=self.milk,
            preparation=self.preparation,
            temperature_c=self.temperature,
            **described,
        )

    def finish(self, bundle: Bundle, report: Report) -> None:
        """Save both, and print the validation figures."""
        save(bundle, self.out, report, self.report)
        print_figures(bundle.manifest.validation, self.output_format, data=bundle.manifest.data)


def train_options(command: Command) -> Command:
    """Add the options of every `train` command, passed to it as `training`."""

    @out_option
    @report_option
    @click.option("--name", help="The bundle's name.  [default: its file's]")
    @click.option("--instrument", help="The instrument's model, such as neospectra.")
    @click.option("--milk", help="The type of milk, such as cow.")
    @click.option("--simulated", is_flag=True, help="The readings are simulated, not measured.")
    @click.option("--preparation", multiple=True, help="A step to prompt the operator. Repeatable.")
    @click.option(
        "--temperature",
        type=(float, float),
        metavar="LOW HIGH",
        help="The milk temperatures, in °C, for which the bundle holds.",
    )
    @format_option
    @functools.wraps(command)
    def with_training(**options: Any) -> None:
        training = Training(**{field.name: options.pop(field.name) for field in fields(Training)})
        if training.temperature and not training.temperature[0] < training.temperature[1]:
            raise InputError("--temperature takes the lowest temperature, then the highest")
        inputs = [value for value in options.values() if isinstance(value, Path)]
        check_outputs(training.out, training.report, *inputs)
        command(training=training, **options)

    return with_training


def target_names(text: str) -> list[str]:
    """The columns that `--target a,b` names."""
    names = list(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))
    if not names:
        raise InputError("--target needs the name of a column")
    return names


def check_outputs(out: Path | None, report: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any work, to write the bundle or its report over an input or each other."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, (out, report or (out and out.with_suffix(".html")))):
        if path.resolve() in taken:
            raise InputError(f"writing {path} would destroy a file of this job; name another")
        taken.add(path.resolve())


def save(bundle: Bundle, out: Path, report: Report, report_path: Path | None) -> None:
    report_path = report_path or out.with_suffix(".html")
    bundle.save(out)
    report.save(report_path)
    click.echo(f"Wrote {out}, and its report {report_path}", err=True)


def print_figures(validation: Mapping[str, Figures], output_format: str, **more: Any) -> None:
    """A line for each target: its main figures or, as JSON, all of them and `more`."""
    for name, figures in validation.items():
        if output_format == "json":
            click.echo(msgspec.json.encode({"target": name, **figures, **more}))
        else:
            note = " (simulated data)" if more.get("data") == "simulated" else ""
            click.echo(f"{name}: {headline(figures)}{note}")
