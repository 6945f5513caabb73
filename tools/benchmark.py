"""The same as ``mmcil benchmark``."""

import sys

from mmcil.cli import main

if __name__ == "__main__":
    sys.exit(main(["benchmark", *sys.argv[1:]]))
