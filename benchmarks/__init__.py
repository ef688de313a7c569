"""Run them with scripts/bench."""
