"""Every command, grouped by task in the order that `signoff --help` shows them.

To add a command, write its function and add an entry here. This module imports none of the commands, so that
`signoff --help` stays quick.
"""

from typing import NamedTuple


class CommandEntry(NamedTuple):
    name: str
    location: str
    """`module:attribute` in this package. The attribute is a function, or a Typer app that holds subcommands."""
    summary: str
    examples: tuple[str, ...] = ()
    """`signoff --help` shows the first, and the command's own help shows them all."""


EVERYDAY = (
    CommandEntry(
        "init",
        "protocols:init",
        "Write protocol.md, which says what the agent must achieve.",
        ("signoff init", 'signoff init --refine --goal "Stop losing cents"'),
    ),
    CommandEntry(
        "run",
        "runs:run",
        "Have an agent work until the protocol's targets hold.",
        (
            "signoff run --max-time 2h",
            'signoff run --goal "Fix the rounding" --check "python -m pytest"',
            "signoff run --detach --branch leap-years",
        ),
    ),
    CommandEntry("list", "records:list_runs", "List the runs, newest first.", ("signoff list",)),
    CommandEntry(
        "show", "records:show", "Show a run's outcome and evidence.", ("signoff show 3f9c", "signoff show --json")
    ),
    CommandEntry(
        "diff", "records:diff", "Print a run's changes as a patch.", ("signoff diff --stat", "signoff diff --turn 2")
    ),
    CommandEntry(
        "resume",
        "runs:resume",
        "Continue a run that has stopped.",
        ("signoff resume 3f9c --max-turns 100", "signoff resume 3f9c --protocol protocol.md"),
    ),
    CommandEntry(
        "apply",
        "landing:apply",
        "Bring work that was not signed off into your folder.",
        ("signoff apply 3f9c", "signoff apply 3f9c --path docs/"),
    ),
    CommandEntry(
        "undo",
        "landing:undo",
        "Take a run's changes out of your folder.",
        ("signoff undo 3f9c", "signoff undo 3f9c --path docs/", "signoff undo 3f9c --to end"),
    ),
    CommandEntry(
        "followup",
        "runs:followup",
        "Ask for one more thing, on top of a finished run.",
        ('signoff followup 3f9c "Also handle negative years"',),
    ),
    CommandEntry("commit", "landing:commit", "Commit a run's files, and no others.", ("signoff commit 3f9c",)),
    CommandEntry("pr", "landing:pr", "Open a pull request with a run's work and its evidence.", ("signoff pr 3f9c",)),
)

GROUPS: dict[str, tuple[CommandEntry, ...]] = {
    "Everyday commands": EVERYDAY,
    "Get started": (
        CommandEntry("demo", "demo:demo", "Watch Signoff catch a scripted agent that cheats."),
        CommandEntry("doctor", "doctor:doctor", "Test git, the sandbox, the engine and the judge."),
        CommandEntry("lint", "protocols:lint", "Score a protocol, and show how Signoff reads it."),
    ),
    "Follow and steer a run": (
        CommandEntry("wait", "queue:wait", "Follow a run until it ends."),
        CommandEntry("log", "records:log", "Print what happened in a run."),
        CommandEntry("say", "steering:say", "Send a message to the agent."),
        CommandEntry("cancel", "steering:cancel", "Stop a run, and keep its work."),
        CommandEntry("approve", "runs:approve", "Agree to what a run stopped for, and continue it."),
        CommandEntry("web", "web:web", "Open the dashboard."),
    ),
    "Check a change without an agent": (
        CommandEntry("verify", "runs:verify", "Review a change that is already in your folder."),
        CommandEntry("ci", "ci:ci", "Review a pull request or a push, in GitHub Actions or pre-commit."),
        CommandEntry("scan", "scan:scan", "Run linters and security scanners on what changed."),
        CommandEntry("visual", "visual:app", "Compare an app's pages with saved screenshots."),
    ),
    "Run larger jobs": (
        CommandEntry("swarm", "modes:swarm", "Split the work between several agents."),
        CommandEntry("plan", "modes:plan", "Print the tasks that a swarm would work on."),
        CommandEntry("compete", "modes:compete", "Give several agents the same work, and keep the best."),
        CommandEntry("evolve", "modes:evolve", "Change Signoff's own source, or another project's."),
        CommandEntry("deliver", "deliver:deliver", "Turn a tracker's open issues into pull requests."),
    ),
    "Manage past runs": (
        CommandEntry("export", "records:export", "Copy a run's reports, log and files into a folder."),
        CommandEntry("prune", "records:prune", "Delete old runs."),
        CommandEntry("memory", "steering:memory", "Show the lessons that earlier runs have left."),
    ),
    "Set up": (
        CommandEntry("engines", "engines:app", "Install the agent programs, and list their models."),
        CommandEntry("prompts", "prompts:app", "List and choose system prompts."),
        CommandEntry("login", "login:login", "Sign in with ChatGPT."),
        CommandEntry("logout", "login:logout", "Sign out of ChatGPT."),
        CommandEntry("hook", "hook:app", "Put the review into your own Claude Code or Codex sessions."),
        CommandEntry("plugin", "plugin:app", "Install the plugin for Claude Code."),
        CommandEntry("update", "update:update", "Upgrade Signoff."),
    ),
    "Run a service": (
        CommandEntry("worker", "queue:worker", "Work through queued runs."),
        CommandEntry("gateway", "gateway:gateway", "Serve the stateful wire to another program."),
        CommandEntry("mcp", "research:mcp", "Serve the research tools to an MCP client."),
    ),
}

COMMANDS = {entry.name: entry for entries in GROUPS.values() for entry in entries}
