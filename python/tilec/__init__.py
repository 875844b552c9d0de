"""Builds and calls the libraries that the tilec compiler generates."""

from tilec.library import LaunchError, Library, load

__all__ = ["LaunchError", "Library", "load"]
