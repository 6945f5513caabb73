# Shared by the four launch scripts.
TOOLS=$(dirname "${BASH_SOURCE[0]}")
PYTHON=${PYTHON:-python}

# Takes: COMMAND PROCESSES_PER_NODE ARGUMENTS...
with_torchrun() {
    exec "$PYTHON" -m mmcil.launch \
        --nnodes="${NNODES:-1}" --node_rank="${NODE_RANK:-0}" --nproc_per_node="$2" \
        --master_addr="${MASTER_ADDR:-127.0.0.1}" --master_port="${PORT:-29500}" \
        "$TOOLS/$1.py" "${@:3}" --launcher pytorch
}

# Takes: COMMAND PARTITION JOB_NAME ARGUMENTS...
with_srun() {
    local tasks=${GPUS:-8}
    local per_node=${GPUS_PER_NODE:-$((tasks < 8 ? tasks : 8))}
    local placement=(--gres="gpu:$per_node" --ntasks-per-node="$per_node")
    if [ "$per_node" = 0 ] || [[ $(sinfo --noheader --partition="$2" --format=%G) != *gpu* ]]; then
        placement=()
    fi
    if [ -n "${PORT:-}" ]; then
        export MASTER_PORT=$PORT
    fi
    # --kill-on-bad-exit would kill tasks that are leaving by themselves, and hide their status.
    # SRUN_ARGS is a list of options, so it is split on purpose.
    exec srun --partition="$2" --job-name="$3" --ntasks="$tasks" ${placement[@]+"${placement[@]}"} \
        --cpus-per-task="${CPUS_PER_TASK:-5}" --wait=60 ${SRUN_ARGS:-} \
        "$PYTHON" -u "$TOOLS/$1.py" "${@:4}" --launcher slurm
}

# Takes: GIVEN NEEDED USAGE
need_arguments() {
    if [ "$1" -lt "$2" ]; then
        echo "Usage: $0 $3 [OPTIONS...]" >&2
        exit 2
    fi
}
