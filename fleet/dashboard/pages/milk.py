"""Verdicts and composition over time: of the fleet, a site, or one of a site's suppliers."""

from flask import Blueprint, redirect, render_template
from flask.typing import ResponseReturnValue

from edge.panel import forms
from fleet.dashboard import asked, plots
from fleet.dashboard.asked import database
from fleet.store import trends
from fleet.store.search import Search, find
from fleet.store.trends import Grouped, Totals

pages = Blueprint("milk", __name__)

_RANKED_DAYS = 30
_LOOKED_AT = 1000  # of a supplier's newest records, for the sites that know that number


def chosen_data(totals: Grouped) -> bool:
    """Whether to show simulated deliveries: if asked for, or if there are no others."""
    chosen = forms.choice("data", "Data", ("measured", "simulated"))
    return chosen == "simulated" if chosen else bool(totals[True]) and not totals[False]


@pages.get("/milk")
def over_time() -> ResponseReturnValue:
    db, days, scope = database(), asked.period(), asked.scope()
    supplier = asked.text("supplier")
    if supplier and scope.names is None:
        return _choose_site(supplier, scope)
    daily = trends.by_day(db, days, scope.names, supplier)
    simulated = chosen_data(daily)
    ranked_days = days[-_RANKED_DAYS:]
    if scope.names is None:
        wider, parts = {}, trends.by_site(db, ranked_days, simulated)
    elif supplier is None:
        wider = trends.by_day(db, days, None)[simulated]
        parts = trends.by_supplier(db, ranked_days, scope.names)[simulated]
    else:
        wider, parts = trends.by_day(db, days, scope.names)[simulated], {}
    ranked = sorted(
        parts.items(), key=lambda part: (-part[1].share("fail", "refer"), part[0] or "")
    )
    return render_template(
        "milk.html",
        scope=scope,
        supplier=supplier,
        days=days,
        daily=daily,
        simulated=simulated,
        total=Totals.of(list(daily[simulated].values())),
        verdicts=plots.verdicts(daily[simulated], days),
        lines=plots.over_time(daily[simulated], days, wider),
        ranked_days=ranked_days,
        listed=asked.one_page(ranked),
    )


def _choose_site(supplier: str, scope: asked.Scope) -> ResponseReturnValue:
    """Sites number their own suppliers, so one number may be several people."""
    rows = find(database(), Search(supplier=supplier), _LOOKED_AT).rows
    sites = sorted({scope.site_of.get(row.unit, row.unit) for row in rows})
    if len(sites) == 1:
        return redirect(asked.link(site=sites[0]))
    return render_template("which_site.html", scope=scope, supplier=supplier, sites=sites)
