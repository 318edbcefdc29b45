"""The entry point of the `signoff` command."""

import sys

from signoff.config import collector


def main() -> None:
    collector.relax()
    if sys.argv[1:] == ["hook"] and not sys.stdin.isatty():  # an agent waits for this, so it gets a shorter way
        from signoff.ui.cli.hook_call import answer_the_agent

        sys.exit(answer_the_agent())
    from signoff.ui.cli.main import main as command_line

    command_line()


if __name__ == "__main__":
    main()
