"""``python -m mmcil``."""

import sys

from mmcil.cli import main

sys.exit(main())
