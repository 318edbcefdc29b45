"""What each setting means, for the manual. A setting that is also a flag has its description in its own field."""

from signoff.config.settings import Settings

DESCRIPTIONS = {
    "system_defaults": "A table that gives each model, or family of models, its default system prompt.",
    "provider_api_key": "The key for `provider_url`. The default is the saved key. The agent can read it.",
    "opencode_executable": "The opencode program to start.",
    "codex_executable": "The Codex program to start.",
    "npm_registry": "The registry that `signoff engines install` uses. The default is npm's own setting.",
    "judge_api_key": "The judge's key. The default is the saved key or, at OpenAI, `OPENAI_API_KEY`.",
    "judge_diff": "The most tokens of diff that one question to the judge holds.",
    "judge_history": "The size of the judge's history, in tokens, above which Signoff shortens it.",
    "judge_patience": (
        "How long a run waits for a judge that is down. A judge that has never answered gets 30 times `retry_wait`."
    ),
    "evidence_items": "How many extra items, such as files or searches, the judge may ask for in a turn.",
    "max_refusals": "How many refused claims in a row a run tolerates. The next one ends it as `unverified`.",
    "max_unreadable_verdicts": "How many unreadable verdicts in a row, with no check failing, end a run as `blocked`.",
    "suite": "The project's test command, for `whole_suite` and `keep_green`. The default is detected.",
    "junit": "More places where checks write JUnit XML, such as `out/**/*.xml`.",
    "repeat_overlap": "With `keep_green`, the share of changed lines that makes a turn a repeat of a rejected one.",
    "diagnose_after": "With `keep_green`, how many rejected turns in a row make Signoff ask for a fresh diagnosis.",
    "max_retries": "How many times in a row Signoff retries a turn that failed.",
    "retry_wait": "The wait before the first retry. Each further wait is four times as long.",
    "backup_time": "The least time that a run stays on the backup model before it tries the first one again.",
    "loop_repeats": "How many times a cycle of calls must come, with the same results, to count as a loop.",
    "loop_length": "The most calls that such a cycle can hold.",
    "storm_calls": "How many calls with no prose count as a loop, if fewer than half of them differ.",
    "max_refused_calls": "How many calls in a row may fail in the same way before the turn is cut short.",
    "max_polls": "How many polls of a live process may bring no news before the turn is cut short.",
    "max_compactions": "How many compactions in a turn may fail to cure an overflow before the session is restarted.",
    "max_looped_turns": "How many turns in a row, cut short as loops and with no progress, end a run as `stalled`.",
    "nudge_after": "How many turns without progress make Signoff remind the agent.",
    "rethink_after": "How many turns without progress make Signoff demand a new strategy.",
    "restart_after": "The numbers of turns without progress at which the agent gets a new session.",
    "stall_after": "How many turns without progress end a run as `stalled`.",
    "context_window": "The context window in tokens, for a model whose window the engine does not report.",
    "context_notices": "The percentages of the context window at which Signoff tells you how full it is.",
    "compact_at": "The percentage of the context window at which the session is compacted before its next turn.",
    "journal_entries": "How many entries of the run's journal a new session is shown.",
    "lessons": "How many lessons from earlier runs the agent is shown. With 0, the run leaves none either.",
    "planner_silence": "Takes the place of `silence` for a swarm's planner.",
    "provider_silence": (
        "Takes the place of `silence` for a swarm's workers, by the part of the model's name before a slash, "
        'as in `{ ollama = "30m" }`.'
    ),
    "high_risk": "A swarm's task needs your approval if it touches one of these paths.",
    "entrants": "The agents of a competition, each as `ENGINE` or `ENGINE:MODEL`. `--entrant` names one.",
    "replan_at": "In a delivery, the reviewer's rating of the remaining work, out of 10, that leads to a new plan.",
    "watch_interval": "How often `signoff deliver --watch` looks for new issues.",
    "takeover_after": "How long a worker may send no heartbeat before another worker takes its run over.",
    "max_parallel_jobs": "How many queued runs a worker runs at once.",
    "on_end": "A shell command that runs when a run ends or needs a person.",
}


def describe(name: str) -> str:
    """Return a setting's description, or an empty string if it has none."""
    return Settings.model_fields[name].description or DESCRIPTIONS.get(name, "")
