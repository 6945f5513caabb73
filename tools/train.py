"""The same as ``mmcil train``."""

import sys

from mmcil.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
