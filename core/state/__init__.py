"""Foldline's own files."""
