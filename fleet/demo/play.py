"""The demo itself: a run of deliveries, or a small fleet that keeps going."""

import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec

from edge.cli.wiring import Services, services
from edge.core.record import Stamped
from edge.sim.milk import Milk
from edge.sim.rig import Rig
from edge.sim.spectra import Spectrometer
from edge.unit.chart import TARGET_DISHES
from edge.unit.panel_config import PanelConfig
from edge.unit.status import Status
from edge.unit.uplink_config import BrokerConfig, UplinkConfig
from fleet.demo.deliveries import Delivery, deliveries
from fleet.demo.show import Show

_BUNDLES = ("demo-spectra", "demo-photos", "demo-micrographs")
_SITES = ("Valley", "Hillside", "Lakeshore")
_OPENING = 8
_PAST_DAYS = 6
_DELIVERIES_A_DAY = 3
_DAY_S = 86_400
_GIVE_UP_S = 3.0
_BETWEEN_DELIVERIES_S = 5.0


def screen_some(count: int, folder: Path, broker: BrokerConfig, show: Show) -> None:
    """Screen `count` deliveries, then send all that is unsent."""
    with _unit(0, folder, broker) as (rig, started):
        with show.listening(broker, rig.config.unit):
            for delivery in itertools.islice(deliveries(0), count):
                show.delivery(_deliver(rig, delivery), delivery.truth)
        assert started.uplink is not None
        if started.uplink.wait_sent(_GIVE_UP_S):
            show.say("\nThe broker has every record.")
        else:
            show.say(
                f"\nThe broker cannot be reached, so the records are kept in {folder}. "
                "Send them later with the same command and --samples 0."
            )


def serve(folder: Path, broker: BrokerConfig, show: Show) -> None:
    """Run until interrupted. The first unit is the user's, and the others work by themselves."""
    from fleet.dashboard.app import serve_dashboard
    from fleet.hub.service import Hub
    from fleet.store.database import open_database

    with ExitStack() as held:
        folder.mkdir(parents=True, exist_ok=True)
        engine = held.enter_context(open_database(str(folder / "hub.sqlite")))
        held.enter_context(Hub(engine, broker)).connected.wait(_GIVE_UP_S)
        dashboard_url = held.enter_context(serve_dashboard(engine, host="127.0.0.1", port=0))
        rig, started = held.enter_context(_unit(0, folder, broker, panel=True))
        queue = deliveries(0)
        with show.listening(broker, rig.config.unit):
            for delivery in itertools.islice(queue, _OPENING):
                show.delivery(_deliver(rig, delivery), delivery.truth)
        _refill_after_each_test(rig, queue)
        others = [
            (held.enter_context(_unit(n, folder, broker, days_ago=_PAST_DAYS))[0], deliveries(n))
            for n in range(1, len(_SITES))
        ]
        show.say(f"\nOperator's panel: {started.panel_url}\nFleet dashboard:  {dashboard_url}")
        show.say("Press Ctrl-C to stop.")
        _live_through_a_week(others)
        while True:
            time.sleep(_BETWEEN_DELIVERIES_S)
            for other, arriving in others[:-1]:  # The last gives no verdicts until it is seen to.
                _deliver(other, next(arriving))


def _live_through_a_week(units: Sequence[tuple[Rig, Iterator[Delivery]]]) -> None:
    """Fill the dashboard's charts. The last unit's check sample spoils, and fails today."""
    for day in range(_PAST_DAYS + 1):
        for rig, arriving in units:
            rig.clock.skip(_DAY_S if day else 0)
            for _ in range(_DELIVERIES_A_DAY):
                _deliver(rig, next(arriving))
            spoilt = rig is units[-1][0] and day == _PAST_DAYS
            for _ in range(1 if day else TARGET_DISHES):
                rig.deliver(Milk().skimmed(15 if spoilt else 0), purpose="check", lot="UHT-1")


@contextmanager
def _unit(
    number: int, folder: Path, broker: BrokerConfig, *, panel: bool = False, days_ago: int = 0
) -> Iterator[tuple[Rig, Services]]:
    name, optics = f"demo-{number + 1}", Spectrometer()
    optics.serial = f"DEMO{number + 1}"
    rig = Rig(
        folder / name,
        unit=name,
        seed=number,
        bundles=_BUNDLES,
        rules="demo",
        cameras=True,
        optics=optics,
        site=_SITES[number],
        uplink=UplinkConfig(**msgspec.structs.asdict(broker), health_s=30, settle_s=1),
        panel=PanelConfig(enabled=panel, port=0),
    )
    rig.clock.jump(-days_ago * _DAY_S)
    with rig, services(rig.unit) as started:
        yield rig, started


def _deliver(rig: Rig, delivery: Delivery) -> Stamped:
    return rig.deliver(delivery.milk, supplier=delivery.supplier, quantity_kg=delivery.quantity_kg)


def _refill_after_each_test(rig: Rig, queue: Iterator[Delivery]) -> None:
    last = None

    def refill(status: Status) -> None:
        nonlocal last
        if status.result is not last:
            last, rig.dish = status.result, next(queue).milk

    refill(rig.unit.status())
    rig.unit.watch(refill)
