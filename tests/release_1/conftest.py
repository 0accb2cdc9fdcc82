import shutil

import pytest
from release_1.support import STORED


@pytest.fixture
def copy(tmp_path):
    """Copies stored folders into the test's own, so that no command can change the originals."""

    def copy_folders(*names):
        for name in names:
            shutil.copytree(STORED / name, tmp_path / name)

    return copy_folders
