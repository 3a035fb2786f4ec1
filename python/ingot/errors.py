"""One exception for each ingot_status, with the library's whole message."""


class IngotError(Exception):
    """The base of the others. By itself, a fault in Ingot."""


class InvalidArgumentError(IngotError, ValueError):
    """A name, shape, type or option that does not fit."""


class InvalidFileError(IngotError):
    """Not a model or an engine, or a damaged one."""


class UnsupportedError(IngotError):
    """Valid, but beyond what Ingot does."""


class FileAccessError(IngotError, OSError):
    """A file cannot be read or written."""


class OutOfMemoryError(IngotError, MemoryError):
    """Of the host or of the device."""


class UnavailableError(IngotError):
    """No such device, driver or kernel compiler."""


class DeviceError(IngotError):
    """The GPU failed."""


class CancelledError(IngotError):
    """A callback stopped the work, or a deadline passed."""


_BY_STATUS = dict(
    enumerate(
        (
            InvalidArgumentError,
            InvalidFileError,
            UnsupportedError,
            FileAccessError,
            OutOfMemoryError,
            UnavailableError,
            DeviceError,
            CancelledError,
        ),
        start=1,
    )
)


def error_of(status: int, message: str) -> IngotError:
    return _BY_STATUS.get(status, IngotError)(message)
