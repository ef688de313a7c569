"""Drives the real OpenCode for tests and benchmarks. It builds on the demo, and is not in the wheel."""
