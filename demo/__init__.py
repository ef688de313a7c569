"""A scripted model and a throwaway OpenCode, shared by the demo, the tests and the benchmarks."""
