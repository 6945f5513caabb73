"""The same as ``mmcil test``."""

import sys

from mmcil.cli import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
