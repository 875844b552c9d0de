"""Turns the status of an entry point into an exception."""

import ctypes


class LaunchError(RuntimeError):
    """An entry point gave a status other than TILEC_OK."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def raise_unless_ok(handle: ctypes.CDLL, status: int) -> None:
    if status:
        raise LaunchError(status, handle.tilec_last_error().decode(errors="replace"))
