"""lactoscreen fleet"""

import click

from edge.cli.lazy import Lazy, LazyGroup

_COMMANDS = {
    "init": Lazy("fleet.cli.enrolment:init", "Make a fleet's keys and broker configuration."),
    "enrol": Lazy("fleet.cli.enrolment:enrol", "Make credentials for units, hubs or readers."),
    "revoke": Lazy("fleet.cli.enrolment:revoke", "Shut one of them out."),
    "renew": Lazy("fleet.cli.renewal:renew", "Renew certificates and keys."),
    "user": Lazy("fleet.cli.users:user", "Manage the dashboard's logins."),
    "units": Lazy("fleet.cli.overview:list_units", "List the units and their alerts."),
    "dismiss": Lazy("fleet.cli.overview:dismiss", "Close an alert that has been dealt with."),
    "commands": Lazy("fleet.cli.overview:list_commands", "Show how commands stand."),
    "cancel": Lazy("fleet.cli.overview:cancel", "Withdraw commands that have not been sent."),
    "install": Lazy("fleet.cli.orders:install", "Roll out a bundle or rules."),
    "roll-back": Lazy("fleet.cli.orders:roll_back", "Undo units' last install."),
    "self-test": Lazy("fleet.cli.orders:self_test", "Have units check themselves."),
    "request-readings": Lazy("fleet.cli.orders:request_readings", "Ask for records' raw readings."),
    "lab": Lazy("fleet.cli.laboratory:lab", "Match a laboratory's results to records."),
    "adjust": Lazy("fleet.cli.laboratory:adjust", "Correct units' bias against the laboratory."),
    "accept": Lazy("fleet.cli.laboratory:accept", "Test units' accuracy against the laboratory."),
    "readings": Lazy("fleet.cli.laboratory:readings", "Save labelled readings for train."),
}


@click.group(cls=LazyGroup, lazy=_COMMANDS)
def fleet() -> None:
    """Enrol units and send them commands.

    \b
    Example:
      lactoscreen fleet init --host broker.example.org
    """
