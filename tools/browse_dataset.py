"""The same as ``mmcil browse``."""

import sys

from mmcil.cli import main

if __name__ == "__main__":
    sys.exit(main(["browse", *sys.argv[1:]]))
