"""Providers' refusals, as each real engine passes them on."""

import pytest
from rig import MEND

from signoff.providers.scripted.script import Command, HttpError, Words

NO_CREDIT = {
    "402": HttpError(402, "This account has run dry."),
    "429": HttpError(
        429, "You exceeded your current quota, please check your plan and billing details.", code="insufficient_quota"
    ),
    "400": HttpError(400, "Your credit balance is too low to access the API."),
}
WEEKLY_LIMIT = HttpError(403, "This plan's weekly usage limit is reached.")


def only_the_backup_answers(refusal):
    def script(request):
        if request.model != "spare":
            return refusal
        return Words("Mended.") if request.results else Command(MEND)

    return script


@pytest.mark.thorough
@pytest.mark.parametrize("status", NO_CREDIT)
def test_an_empty_balance_fails_at_once_with_its_cause(rig, engine, status):
    rig.agent(lambda _: NO_CREDIT[status])
    result = rig.run("--max-time", "1m", engine=engine).ended("failed", turns=0)
    assert "has no credit left" in result["reason"]
    assert [turn["cause"] for turn in rig.events(result["run"], "turn_ended")] == ["credit"]


@pytest.mark.thorough
@pytest.mark.parametrize("refusal", [WEEKLY_LIMIT, NO_CREDIT["429"]], ids=["quota", "credit"])
def test_the_backup_takes_over_from_a_spent_quota_and_an_empty_balance(rig, engine, refusal):
    rig.agent(only_the_backup_answers(refusal))
    rig.run("--model-backup", "spare", engine=engine).ended("done", turns=1)


@pytest.mark.thorough
def test_a_judge_in_the_engine_does_not_wait_for_an_empty_balance(rig, engine):
    rig.agent(MEND)
    rig.judge = lambda _: NO_CREDIT["429"]
    assert "has no credit left" in rig.run("--max-time", "1m", engine=engine, judge=False).ended("failed")["reason"]


@pytest.mark.thorough
def test_an_agent_whose_prompts_are_cut_in_silence_is_stopped_with_the_remedy(rig, engine):
    rig.agent(lambda _: Words("What would you like me to do?", context=2050))
    rig.judge_by_the_copy()
    assert "OLLAMA_CONTEXT_LENGTH" in rig.run(engine=engine).ended("failed")["reason"]
