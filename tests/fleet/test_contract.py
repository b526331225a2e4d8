"""docs/mqtt.md and its schema, against the messages that a unit and a hub really exchange."""

import json
import re
from pathlib import Path

from jsonschema import Draft202012Validator

from edge.core.messages import DOWN, UP, json_schema
from edge.core.record import Alert, Cancellation, Case, LabResult, Override, ShiftEnd
from edge.sim.milk import Milk
from edge.uplink.link import Link
from tests.support.broker import wait_until
from tests.support.fleet import Fleet, bundle_variant, invoke, wait_confirmed

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "mqtt.md").read_text()
SCHEMA = json.loads((DOCS / "mqtt.schema.json").read_text())


def check(ending, message):
    """A key that the schema does not name is a fault here, though not for a subscriber."""
    Draft202012Validator(SCHEMA).validate({ending: message})
    name = SCHEMA["properties"][ending]["$ref"].rpartition("/")[2]
    assert message.keys() <= SCHEMA["$defs"][name]["properties"].keys()


def test_the_published_schema_and_the_page_are_up_to_date():
    assert json.loads(invoke("hub", "schema")) == SCHEMA, (
        "lactoscreen hub schema > docs/mqtt.schema.json"
    )
    Draft202012Validator.check_schema(json_schema())
    assert [ending for ending in UP | DOWN if f"| `{ending}` |" not in PAGE] == []
    examples = re.findall(r"```json (\S+)\n(.*?)```", PAGE, re.DOTALL)
    assert examples
    for ending, text in examples:
        check(ending, json.loads(text))


def test_a_real_message_of_every_kind_fits_the_schema(tmp_path):
    heard = []
    with Fleet(tmp_path, "a") as fleet:
        with (fleet.keys / "broker" / "access.acl").open("a") as rules:
            rules.write("user hub:spare\ntopic read #\n")
        fleet.broker.reload()
        with Link(fleet.access("hubs/spare"), "") as watcher:
            watcher.subscribe("#")
            watcher.poll(1)
            with fleet.unit("a", {"readings": "all"}, rules="demo") as rig:
                delivery = rig.deliver(Milk(), supplier="007", quantity_kg=9.5).entry.delivery
                rig.deliver(Milk().watered(30), purpose="calibration", labels={"fat_pct": 2.8})
                for entry in (
                    Override(delivery, "hold", "sour", "operator 1"),
                    Cancellation(delivery, "twice", "operator 1"),
                    ShiftEnd(),
                    Case("c1", "inspector 1", "market", "stall", "2027-01-04T09:00"),
                    LabResult(delivery, {"fat_pct": 4.0}),
                    Alert("lamp", "dim"),
                ):
                    rig.unit.append(entry).result()
                fleet.carry_out("install", bundle_variant(tmp_path, "second"))
                wait_confirmed(rig)

                def all_heard():
                    heard.extend((m.topic.split("/", 3)[3], m.payload) for m in watcher.poll(0.1))
                    return {ending for ending, _ in heard} == {*UP, *DOWN}

                wait_until(all_heard)
    for ending, payload in heard:
        check(ending, json.loads(payload))
    command = json.loads(json.loads(dict(heard)["to/command"])["command"])
    Draft202012Validator(SCHEMA | {"$ref": "#/$defs/Command"}).validate(command)
