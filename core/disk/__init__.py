"""Private atomic files, versioned records, paths and JSONC."""
