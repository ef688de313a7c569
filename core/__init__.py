"""Everything that decides or stores; no Textual in here."""
