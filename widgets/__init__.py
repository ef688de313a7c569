"""Given values, these draw and post messages."""
