#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/_launch.sh"
need_arguments $# 3 "CONFIG CHECKPOINT GPUS"
with_torchrun test "$3" "$1" "$2" "${@:4}"
