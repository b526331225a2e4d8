"""`lactoscreen train`."""

import click

from edge.cli.lazy import Lazy, LazyGroup

_KINDS = {
    "spectra": Lazy("quantize.cli.train_spectra:spectra", "Calibrate against laboratory values."),
    "clusters": Lazy("quantize.cli.train_clusters:clusters", "Group spectra that have no labels."),
    "photos": Lazy("quantize.cli.train_photos:photos", "Learn from dish photos."),
    "micrographs": Lazy("quantize.cli.train_micrographs:micrographs", "Learn from micrographs."),
}


@click.group(cls=LazyGroup, lazy=_KINDS)
def train() -> None:
    """Make a bundle from readings and what is known about them.

    \b
    Example:
      lactoscreen train spectra milk.csv --target fat_pct --signal reflectance --out milk.bundle
    """
