"""The models that tests use by default."""

from foldline.demo.catalog import Model, Prices

CLAUDE_PRICES = Prices(write=3.75)
# The first is the default.
MODELS = (
    Model("mock/200k"),
    Model("mock/60k", context=60_000),
    Model("mock/32k", context=32_000),
    Model("mock/1m", context=1_000_000),
    Model("mock/input-40k", input=40_000),
    Model("mock/no-limit", context=0),
    Model("mock/unpriced", prices=None),
    Model("mock/overstated", real_limit=60_000),
    Model("mock/overstated-vague", real_limit=60_000, names_limit=False),
    Model("local/32k", context=32_000, prices=None),
    Model("local/no-limit", context=0, prices=None),
    Model("anthropic/claude-opus-5-5", prices=CLAUDE_PRICES, api="anthropic", binds_thinking=True),
    Model("anthropic/claude-sonnet-4-5", prices=CLAUDE_PRICES, api="anthropic"),
    Model("gateway/claude-opus-5-5", prices=CLAUDE_PRICES, api="anthropic", binds_thinking=True, gateway=True),
)
