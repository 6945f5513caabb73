#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/_launch.sh"
need_arguments $# 3 "PARTITION JOB_NAME CONFIG"
with_srun train "$@"
