"""Long Gaussian vectors whose conditional precision is sparse, so that a factorisation costs linear time.

`affine` finds which elements each row reads. `groups` integrates out a block-diagonal vector. `series` takes
a banded one, which `banded` factorises.
"""
