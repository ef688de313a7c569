"""OpenCode's database, the state directory, settings and paths."""
