"""All that is particular to OpenCode 2: its tables, rows, config and calls."""
