"""OpenCode 1.x behind the interface that tests use, which is in the terms of OpenCode 2."""
