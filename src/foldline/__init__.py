"""Foldline keeps a long OpenCode session small, cheap and intact."""

__version__ = "0.2.0"
