import dask
import pytest


@pytest.fixture(autouse=True)
def _use_fast_local_scheduler():
    with dask.config.set({"scheduler": "sync", "dataframe.shuffle.method": "tasks"}):
        yield
