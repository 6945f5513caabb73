"""``python -m mmcil.launch`` is torchrun, but passes on signals and the exit status.

torchrun itself dies of SIGUSR1, and exits with status 1 whatever its processes did.
"""

import signal
import sys

STOPPED = 128 + signal.SIGTERM


def main() -> int:
    """Take torchrun's arguments, and return the status of the first process to fail."""
    # Once it has started the processes, torchrun takes over SIGTERM and sends it to each.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(STOPPED))
    for number in (signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGTERM))

    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing.api import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    try:
        run.run(run.parse_args(sys.argv[1:]))
    except SignalException as stop:
        return 128 + stop.sigval
    except ChildFailedError as error:
        statuses = [failure.exitcode for failure in error.failures.values()]
        # torchrun ends the others with SIGTERM, which is not the cause.
        status = next((own for own in statuses if own not in (STOPPED, -signal.SIGTERM)), STOPPED)
        if status in (-signal.SIGUSR1, -signal.SIGUSR2):  # Killed before training had begun.
            return STOPPED
        return status if status > 0 else 128 - status
    return 0


if __name__ == "__main__":
    sys.exit(main())
