"""Long Gaussian vectors whose conditional precision is sparse, so that a factorisation costs linear time.

`affine` finds which elements each row reads. `groups` integrates out a block-diagonal vector. `series` takes
a banded one, which `banded` factorises. Without replicates, short ones are integrated out too, and `shares`
or `totals` samples what the data then tell of their scales and the noise.
"""
