"""The errors that callers tell apart. Each message names the thing, the fault and the remedy."""


class LactoscreenError(Exception):
    """A failed job or check. The command prints the message alone and exits with `status`."""

    status = 1


class InputError(LactoscreenError, ValueError):
    """A file, option or message that cannot be read, or is past a stated limit."""

    status = 2


class DeviceError(LactoscreenError, OSError):
    """An instrument, runtime or disk that failed."""


class UnusableReading(LactoscreenError, ValueError):
    """A reading that parses but cannot be trusted. It becomes an `invalid` record."""
