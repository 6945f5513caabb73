#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/_launch.sh"
need_arguments $# 2 "CONFIG GPUS"
with_torchrun train "$2" "$1" "${@:3}"
