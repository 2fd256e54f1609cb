"""The IR in NumPy: `expressions`, a model's `density`, and the flat `space` of its priors."""
