"""Draws of what a fit has not seen: new groups, later steps of a series, and outcomes."""
