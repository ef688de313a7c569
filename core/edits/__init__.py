"""What each change to a session would do."""
