"""The intermediate representation: `dims`, expression `nodes`, the `model`, and tools for them."""
