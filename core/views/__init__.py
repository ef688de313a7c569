"""Figures and words for the pane, the command line and `/compress`."""
