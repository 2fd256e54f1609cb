"""Exact rewrites of a model."""
