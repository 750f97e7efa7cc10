"""A script: `detach.py LOG COMMAND...` starts COMMAND, prints its pid and exits.

COMMAND is then an orphan without a terminal, so it survives a Ctrl-C, a closed window or a killed job.
"""

import subprocess
import sys
from pathlib import Path


def main(log_path: str, *command: str) -> None:
    with Path(log_path).open("wb") as log:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    print(process.pid)


if __name__ == "__main__":
    main(*sys.argv[1:])
