"""The pane's widgets. They draw the values that they are given and post messages, and do no I/O."""
