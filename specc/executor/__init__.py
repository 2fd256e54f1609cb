"""Fitting a model, on either backend."""
