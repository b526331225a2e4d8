"""SIGKILL for unit, broker and hub. benchmarks/fleet_faults.py has the long runs."""

import itertools

from tests.support.chaos import kill_at_random, kill_installs
from tests.support.fleet import Fleet


def test_the_hub_ends_with_each_result_exactly_once(tmp_path, database):
    tally = kill_at_random(tmp_path, database, results=280, kills=6, seed=1)
    assert (tally.results, tally.totalled, tally.wrong) == (280, 280, 0)


def test_a_unit_killed_during_an_install_restarts_whole_and_finishes_it_once(tmp_path):
    with Fleet(tmp_path, "a") as fleet:
        outcomes = kill_installs(fleet, itertools.count(8, 16))
    assert set(outcomes) == {"old", "new"}
