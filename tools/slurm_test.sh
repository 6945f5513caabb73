#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/_launch.sh"
need_arguments $# 4 "PARTITION JOB_NAME CONFIG CHECKPOINT"
with_srun test "$@"
