"""The scripted model and throwaway OpenCode that the demo, tests and benchmarks share."""
