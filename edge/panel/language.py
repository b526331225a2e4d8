"""Choosing the translation that the operator reads."""

import gettext
import io
from pathlib import Path
from string import Formatter

from edge.core.errors import InputError
from edge.core.wording import use_language


def choose_language(path: Path | None) -> None:
    """Word everything with the .po file at `path`; in English without one."""
    use_language(_read(path) if path else gettext.NullTranslations())


def _read(path: Path) -> gettext.GNUTranslations:
    from babel.messages.mofile import write_mo
    from babel.messages.pofile import PoFileError, read_po

    try:
        catalogue = read_po(io.BytesIO(path.read_bytes()), abort_invalid=True)
        for message in catalogue:
            english, translated = str(message.id), str(message.string or "")
            if english and translated and _blanks(translated) != _blanks(english):
                raise ValueError(f'line {message.lineno} must keep the {{blanks}} of "{english}"')
    except (PoFileError, ValueError) as error:
        raise InputError(f"{path} is not a usable translation: {error}") from error
    compiled = io.BytesIO()
    write_mo(compiled, catalogue)
    compiled.seek(0)
    return gettext.GNUTranslations(compiled)


def _blanks(text: str) -> set[tuple[str, str | None]]:
    return {(name, spec) for _, name, spec, _ in Formatter().parse(text) if name is not None}
