"""Times a DeepLabv3 ResNet-101 MiB iteration against the plain recipe, each in its own process.

python benchmarks/iteration.py --plain FILE [--batch 24 --bf16] [--cfg-options KEY=VALUE ...]
"""

import argparse
import json
import subprocess
import sys

# Config, classes, old classes.
CASES = [("mib/voc_15-5", 21, 16), ("mib/ade_100-50", 151, 101)]
PLAIN = """
import json, resource, runpy, sys, torch
seconds = runpy.run_path(sys.argv[1])["time_step"](*map(json.loads, sys.argv[2:]))
on_cpu = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
peak = torch.cuda.max_memory_allocated() if torch.cuda.is_available() else on_cpu
print(json.dumps({"seconds_per_iteration": seconds, "peak_memory_mb": peak / 2**20}))
"""


def measure(*arguments):
    output = subprocess.check_output([sys.executable, *map(str, arguments)], text=True)
    return json.loads(output.splitlines()[-1]).values()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plain", required=True, help="a file that defines time_step")
    parser.add_argument("--batch", type=int, default=2)
    parser.add_argument("--bf16", action="store_true", help="run the plain recipe in bf16")
    given, for_mmcil = parser.parse_known_args()
    for config, *sizes in CASES:
        plain, plain_mb = measure(
            "-c", PLAIN, given.plain, *sizes, given.batch, json.dumps(given.bf16)
        )
        ours, our_mb = measure(
            "-m", "mmcil", "benchmark", config, "--batch", given.batch, *for_mmcil
        )
        print(
            f"{sizes[0]} classes: {plain:.3f} s / {ours:.3f} s = {plain / ours:.2f}x, "
            f"{plain_mb:.0f} MB / {our_mb:.0f} MB",
            flush=True,
        )
