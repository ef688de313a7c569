"""OpenCode, behind one interface."""
