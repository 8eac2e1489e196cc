import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_tables():
    """The folder of reference tables that their licences keep out of this repository."""
    if "LMMKIT_REFERENCE" not in os.environ:
        pytest.skip("needs a table that cannot be redistributed; LMMKIT_REFERENCE names its folder")
    return Path(os.environ["LMMKIT_REFERENCE"])
