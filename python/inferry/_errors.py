class Error(RuntimeError):
    """Every failure. The message names the file, the cause and the cure."""

    __module__ = "inferry"


class UsageError(Error, ValueError):
    """The request itself is wrong, such as an unknown option or a value out of range."""

    __module__ = "inferry"
