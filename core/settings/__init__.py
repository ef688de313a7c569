"""compress.jsonc."""
