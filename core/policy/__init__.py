"""What to prune, fold and squash, as pure code: no I/O, no clock, no OpenCode types."""
