"""One session, composed from the host's rows and Foldline's state."""
