from dataclasses import replace

import numpy as np
import pytest

from edge.sim.milk import Milk, herd
from tests.support.supplier import Supplier

RICH = Milk(fat_pct=5.0, protein_pct=3.95, lactose_pct=4.95)
POOR = Milk(fat_pct=3.6, protein_pct=2.7, lactose_pct=4.15)


@pytest.fixture
def supplier():
    return Supplier(np.random.default_rng(3))


def test_gross_watering_fails_and_honest_herds_are_not_accused(supplier):
    rng = supplier.rng
    for water_pct in np.linspace(20, 50, 30):
        milk = herd(rng, 4)()
        assert Supplier(rng).deliver(milk.watered(water_pct)).verdict == "fail"
        assert "adulterated" not in Supplier(rng).deliver(milk).causes


def test_rich_milk_watered_into_the_normal_range_is_held_only_with_a_history(supplier):
    for _ in range(10):
        supplier.deliver(RICH)

    result = supplier.deliver(RICH.watered(13))

    assert (result.verdict, result.causes) == ("refer", ("adulterated",))
    assert Supplier(supplier.rng).deliver(RICH.watered(13)).verdict == "pass"


def test_water_added_little_by_little_does_not_become_normal(supplier):
    days = [supplier.deliver(RICH.watered(water)) for water in [0] * 10 + [*np.arange(0, 15, 0.05)]]
    days += [supplier.deliver(RICH.watered(15)) for _ in range(100)]

    assert all(day.verdict == "pass" for day in days[:40])
    assert all("adulterated" in day.causes for day in days[-100:])


def test_a_steady_cheat_stays_caught_even_if_a_laboratory_confirms_the_composition(supplier):
    for _ in range(40):
        assert supplier.deliver(Milk().watered(17)).verdict == "fail"
        supplier.laboratory_finds(protein_pct=2.78, lactose_pct=3.94, added_water_pct=16.0)


def test_a_laboratory_check_clears_a_herd_that_is_poor_by_nature(supplier):
    assert supplier.deliver(POOR).verdict == "fail"

    supplier.laboratory_finds(added_water_pct=0.0)

    assert {supplier.deliver(POOR).verdict for _ in range(80)} == {"pass"}
    assert supplier.deliver(replace(POOR, fat_pct=4.2).watered(18)).verdict == "fail"


def test_an_honest_low_solids_herd_is_not_accused(supplier):
    milk = herd(supplier.rng, 4, like=Milk(protein_pct=3.0, lactose_pct=4.56))
    assert not any("adulterated" in supplier.deliver(milk()).causes for _ in range(100))
