"""All that is particular to OpenCode 1.x: its tables, rows, config and calls."""
