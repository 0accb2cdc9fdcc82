"""An ordinary pytest file with a planted tail fault: fencepost check test_copy.py"""

import numpy as np
from faults import unmasked


def test_tail():
    unmasked[(8,)](np.ones(1000, np.float32), np.ones(1000, np.float32), B=128)
