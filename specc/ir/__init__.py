"""The intermediate representation: `dims`, expression `nodes`, the `model`, and ways to build and walk them."""
