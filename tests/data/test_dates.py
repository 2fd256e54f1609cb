import pytest

from tests.data.helpers import labels


@pytest.mark.parametrize(
    "dates",
    [
        "2024-01-05 00:00:00\n2024-01-20",
        "05/01/2024\n20/01/2024",
        "1/5/24\n1/20/24",
        "05.01.2024\n20.01.2024",
        "5 Jan 2024\n20-Jan-2024",
        "2024年1月5日\n2024/1/20",
    ],
)
def test_dates_are_spelled_one_way(read, dates):
    assert labels(read(f"day\n{dates}\n"), "day") == ["2024-01-05", "2024-01-20"]
