"""The process of one queued run: `python -m signoff.workflows.queue RUN [lend-keys]`"""

import sys

from signoff.config import collector

if __name__ == "__main__":
    collector.relax()
    from signoff.config.bugs import is_expected, known_secrets, report_bug
    from signoff.config.home import Home
    from signoff.core.text import one_line
    from signoff.workflows.queue import queued_run

    run = sys.argv[1]
    home = Home.find()
    try:
        queued_run.main(run, lends_keys=bool(sys.argv[2:]))
    except Exception as error:  # noqa: BLE001 - the worker's own log gets a line, and no traceback with secrets
        problem = str(error) if is_expected(error) else report_bug(error, home.run_folder(run), known_secrets(home))
        sys.exit(f"Run {run}: {one_line(problem, 2000)}")
