"""Exact rewrites: none changes the posterior of the user's variables or the marginal likelihood."""
