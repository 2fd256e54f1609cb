import numpy as np
import xarray

from specc.runs.groups import Group
from specc.runs.netcdf import ATTRIBUTES, write_groups


def test_xarray_reads_each_kind_of_array(tmp_path):
    coords = {"z": np.array(["é", ""], dtype=object), "a": np.array([7, 3]), "none": np.arange(0)}
    variables = {
        "square": (("a", "z"), np.arange(4.0).reshape(2, 2).T),
        "flags": (("a",), np.array([True, False])),
        "words": (("z",), np.array(["x", "出席"], dtype=object)),
        "empty": (("none", "a"), np.empty((0, 2))),
    }
    groups = {"first": Group(variables, coords), "second": Group({}, {"a": np.arange(3)})}
    write_groups(tmp_path / "x.nc", groups)
    for name, group in groups.items():
        found = xarray.load_dataset(tmp_path / "x.nc", group=name, engine="h5netcdf")
        xarray.testing.assert_identical(found, xarray.Dataset(group.variables, group.coords, ATTRIBUTES))
        assert list(found.data_vars) == list(group.variables)
