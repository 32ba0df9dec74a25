"""What `import torch` finds under `opgrad run`."""

import sys

from opgrad._compat.alias import stand_in

stand_in(sys.modules[__name__])
del sys, stand_in
