"""Builds and calls the libraries that the tilec compiler generates."""

from tilec.library import LaunchError, Library, load
from tilec.recorder import RecordingError, recording

__all__ = ["LaunchError", "Library", "RecordingError", "load", "recording"]
