"""Never worse than plain OpenCode: each scenario is played with and without Foldline, and the two are compared."""
