"""Backends print a model as code, and compile that code to a log density with its gradient."""

from __future__ import annotations

from importlib import import_module

from specc.backends.base import Backend


def get(name: str) -> Backend:
    """`pymc` or `pyro`. The library itself is imported only when its code is run."""
    return import_module(f"specc.backends.{name}").BACKEND
