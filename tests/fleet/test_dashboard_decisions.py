"""How retests, overrides and cancellations show on the dashboard."""

from edge.core.record import Cancellation, Override
from tests.support.dashboard import (
    NOON,
    client_of,
    delivery,
    hear,
)
from tests.support.pages import exported, page, table, texts, tiles
from tests.support.traffic import message


def test_a_retested_or_cancelled_delivery_counts_once_or_not_at_all(engine):
    hear(
        engine,
        delivery("a", 1, 2.0, sample="d1", supplier="1", verdict="refer"),
        delivery("a", 2, 4.0, sample="d1", supplier="1"),
        message("a", 3, Override("d1", "reject", "it smells", "Asha"), at=NOON),
        delivery("a", 4, 9.0, sample="d2", supplier="1"),
        message("a", 5, Cancellation("d2", "wrong can", "Asha"), at=NOON),
    )
    client = client_of(engine)

    for level in {}, {"site": "a", "supplier": "1"}:
        shown = tiles(page(client, "/milk", **level))
        assert (shown["Deliveries"], shown["Fat"]) == ("1", "4.00 % mean")
    first = page(client, "/records/1")
    assert "counts in no total" in texts(first, ".notice")[0]
    assert "Changed to reject by Asha : it smells" in texts(first, "#history li")[2]
    assert [row["superseded"] for row in exported(client)] == ["yes", "no", "yes"]
    assert client.get("/records/3").status_code == 404


def test_an_override_shows_beside_the_verdict_until_a_sound_retest(engine):
    def decide(seq, name, action):
        return message("a", seq, Override(name, action, "known herd", "=Asha"), at=NOON)

    failed = {"verdict": "fail", "action": "reject"}
    hear(
        engine,
        *(delivery("a", 1, sample="d1", **failed), decide(2, "d1", "hold")),
        decide(3, "d1", "accept"),
        *(delivery("a", 4, sample="d2", **failed), decide(5, "d2", "accept")),
        delivery("a", 6, sample="d2", **failed),
        *(delivery("a", 7, sample="d3"), message("a", 8, Cancellation("d3", "twice", "Jo"))),
    )
    client = client_of(engine)

    assert [(row["sample"], row["outcome"], row["decided_by"]) for row in exported(client)] == [
        ("d3", "cancelled", "Jo"),
        ("d2", "reject", ""),
        ("d2", "", ""),
        ("d1", "accept", "'=Asha"),
    ]
    assert table(page(client, "/records"), "records")[-1][4] == "Fail Accepted by =Asha"
    assert texts(page(client, "/records/1"), ".notice") == ["Accepted by =Asha : known herd"]
