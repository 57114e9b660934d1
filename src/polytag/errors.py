"""The errors that users are meant to see. Each message gives the cause, the place and the remedy."""


class PolytagError(ValueError):
    """Bad input or usage. The command line prints the message and exits with status 2."""


class DataError(PolytagError):
    """Texts or labels that cannot be read or learnt from."""


class SettingError(PolytagError):
    """An unknown or contradictory model, goal, rule or setting."""


class ModelFileError(PolytagError):
    """A model file that is missing, damaged, foreign or too new."""


class OutputError(PolytagError):
    """An output that cannot, or must not, be written."""


class MissingExtraError(PolytagError):
    """A library, or a researcher's own component, that must be installed or registered first."""
