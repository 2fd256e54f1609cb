"""The models as the users of other tools would write them. Nothing here imports specc.

A program is found by its workload's name: `stan/NAME.stan`, or the function NAME of `FAMILY_models.py`.
It reads what the function NAME of `tables.py` returns, and gives each prior in the spec's name and shape.
"""
