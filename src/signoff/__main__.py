"""The entry point of the `signoff` command."""

from signoff.config import collector


def main() -> None:
    collector.relax()
    from signoff.ui.cli.main import main as command_line

    command_line()


if __name__ == "__main__":
    main()
