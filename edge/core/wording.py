"""Translation of what an operator reads: `_("Turn the dish")`, with `.format` applied after."""

import gettext

_catalogue: gettext.NullTranslations = gettext.NullTranslations()


def use_language(catalogue: gettext.NullTranslations) -> None:
    """Word everything that this process says from now on with `catalogue`."""
    global _catalogue
    _catalogue = catalogue


def _(message: str) -> str:
    return _catalogue.gettext(message)
