"""The process behind the bridge."""
