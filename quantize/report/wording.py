"""Validation figures, in words that a dairy technician can use."""

from collections.abc import Sequence
from typing import Any

from quantize.data.metrics import Figures

# By key: a short name, and what it means.
GLOSSARY = {
    "n": ("samples", "Samples with a known value that were predicted."),
    "rmsep": ("RMSEP", "The typical error, bias included."),
    "bias": ("bias", "The mean of predicted less known. Adjusting removes it."),
    "sep": ("SEP", "The typical error that is left without the bias."),
    "slope": ("slope", "Of known against predicted. It should be near 1."),
    "r2": ("R²", "The share of the differences between samples that is explained."),
    "rpd": ("RPD", "The samples' spread over SEP. Under 2 is poor; over 3 is fit for screening."),
    "half_width": ("interval ±", "The reach of a result's 95 % interval on either side."),
    "coverage": ("coverage", "The share of known values inside their interval. Aim: 95 %."),
    "accuracy": ("accuracy", "The share of samples given their true class."),
    "har": ("HAR", "The harmonic average of the classes' recalls: low if any class is missed."),
}
_SHARES = {"coverage", "accuracy", "har", "sensitivity", "specificity", "false_accusation"}
_SHARES |= {"har1_mean", "har1_sd", "har5_mean", "har5_sd", "float_har5", "int8_har5"}
_SHARES |= {"int8_agreement"}


def shown(key: str, value: Any) -> str:
    """A figure as it is printed."""
    if value is None:
        return "-"
    if not isinstance(value, float):
        return str(value)
    return f"{100 * value:.1f} %" if key in _SHARES else f"{value:.3g}"


def listed(names: Sequence[str], most: int = 12) -> str:
    """Names without repeats, and of many only the first."""
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - most} more" if len(distinct) > most else ""
    return ", ".join(distinct[:most]) + more


def headline(figures: Figures) -> str:
    """Every single-valued figure, on one line."""
    return ", ".join(
        f"{GLOSSARY[key][0] if key in GLOSSARY else key.replace('_', ' ')} {shown(key, value)}"
        for key, value in figures.items()
        if isinstance(value, int | float | str)
    )


def summary(figures: Figures) -> str:
    """What the figures of one target come to."""
    if "confusion" in figures:
        accuracy = shown("accuracy", figures["accuracy"])
        return f"Of {figures['n']} samples, {accuracy} were given their true class."
    words = f"On {figures['n']} samples the typical error is {shown('', figures['rmsep'])}."
    if (rpd := figures["rpd"]) is not None:
        words += " That is " + (
            "small beside the differences between them: fit for screening."
            if rpd >= 3
            else "good enough only to tell high values from low ones."
            if rpd >= 2
            else "not much less than the differences between them: only large departures show."
        )
    if "coverage" in figures:
        words += (
            f" The intervals of ±{shown('', figures['half_width'])} held the known value for"
            f" {shown('coverage', figures['coverage'])} of them."
        )
    return words
