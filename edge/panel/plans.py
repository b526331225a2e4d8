"""The series of samples through which the panel guides a calibration."""

from typing import NamedTuple

from edge.core.wording import _

WATER_STEPS_PCT = (0, 5, 10, 15, 20, 30, 40)


class Step(NamedTuple):
    """A sample is named after its series and `suffix`."""

    suffix: str
    instruction: str
    labels: dict[str, str | float]


class Plan(NamedTuple):
    """Series are named `prefix` and a number. Each is made from one milk."""

    title: str
    prefix: str
    advice: str
    steps: tuple[Step, ...]
    microscope: bool = False


def plans() -> dict[str, Plan]:
    return {
        "laboratory": Plan(
            _("Laboratory"),
            "L",
            _(
                "Collect 60 or more, from many herds, lean and rich. Ask the laboratory for fat, "
                "and for solids-not-fat or both protein and lactose."
            ),
            (
                Step(
                    "",
                    _("Mix the milk. Test one half, and bottle the other for the laboratory."),
                    {},
                ),
            ),
        ),
        "water": Plan(
            _("Added water"),
            "W",
            _("Make series from 8 or more milks that you know to be honest."),
            tuple(map(_dilution, WATER_STEPS_PCT)),
        ),
        "centrifuged": Plan(
            _("Centrifuged"),
            "P",
            _("Make pairs from 30 or more milks."),
            (
                Step("-no", _("Halve the milk. Test the untreated half."), {"centrifuged": "no"}),
                Step(
                    "-yes",
                    _("Centrifuge the other half, mix it again, and test it."),
                    {"centrifuged": "yes"},
                ),
            ),
            microscope=True,
        ),
    }


def _dilution(water_pct: int) -> Step:
    if water_pct:
        instruction = _("Weigh {milk} g of the same milk, add {water} g of water, and mix.").format(
            milk=100 - water_pct, water=water_pct
        )
    else:
        instruction = _("Take 1 litre of one milk. Test it as it is; a laboratory may test it too.")
    return Step(f"-{water_pct:02d}", instruction, {"added_water_pct": float(water_pct)})
