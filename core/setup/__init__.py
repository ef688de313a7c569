"""Installing the bridge, undoing that, and checking the set-up."""
