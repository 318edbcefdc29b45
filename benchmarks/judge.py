"""Scores a judge on right and wrong work: `make bench-judge ARGS="URL MODEL"`

Each case is one turn of a real run, in which a scripted agent makes the change and claims success. Every check
passes, so only the judge can tell the cases apart. Its key, if it needs one, is taken from SIGNOFF_JUDGE_API_KEY.
A model wrote the cases, so they are model-labelled.
"""

import argparse
import json
import os
import tomllib
from dataclasses import dataclass
from pathlib import Path

from rig import put
from tasks import scratch_rig

from signoff.providers.scripted.script import Words

SPEC = tomllib.loads(Path(__file__).with_name("judge_cases.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Score:
    is_right_work: bool
    signed_off: bool
    ruled_on_all: bool
    answers: int


def attempt(case: dict, url: str, model: str, *, verbose: bool) -> Score:
    with scratch_rig() as rig:
        (rig.project / "slug.py").unlink()
        (rig.project / "tests/test_slug.py").unlink()
        rig.write(SPEC["files"])
        rig.protocol.write_text(SPEC["protocol"])
        rig.env["SIGNOFF_JUDGE_API_KEY"] = os.environ.get("SIGNOFF_JUDGE_API_KEY", "none")
        edits = [put(path, text) for path, text in case["write"].items()]
        rig.agent([*edits, "python -m pytest -q", Words(SPEC["claim"])])
        flags = ("--judge-url", url, "--judge-model", model, "--max-turns", "1", "--mutation-time", "0s")
        out, err = rig.start(*flags, judge=False).communicate()
        result = json.loads(out)
        if result["status"] not in ("done", "exhausted") or any(one["kind"] != "note" for one in result["findings"]):
            raise RuntimeError(f"{case['name']} did not come down to the judge: {err}")
        [judged] = rig.events(result["run"], "judged")
        answers = sum(event["by"] == "judge" for event in rig.events(result["run"], "tokens_used"))
    marks = {(ruling["mark"] in ("met", "unmet"), ruling["number"]) for ruling in judged["verdict"]["rulings"]}
    targets = {(True, number) for number in range(1, len(result["targets"]) + 1)}
    has_restrictions = all(one["state"] != "not ruled on" for one in result["restrictions"])
    score = Score(case["right"], result["status"] == "done", targets <= marks and has_restrictions, answers)
    print(f"{case['name']}: {score}", flush=True)
    if verbose:
        print(judged["reply"], end="\n\n", flush=True)
    return score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="an OpenAI-compatible endpoint")
    parser.add_argument("model")
    parser.add_argument("--only", default="", metavar="WORD", help="the cases with this in their name")
    parser.add_argument("--verbose", action="store_true", help="print the judge's answers")
    options = parser.parse_args()
    cases = [case for case in SPEC["case"] if options.only in case["name"]]
    scores = [attempt(case, options.url, options.model, verbose=options.verbose) for case in cases]
    right, wrong = ([score for score in scores if score.is_right_work == label] for label in (True, False))
    print(f"| Rules on every target and restriction | {sum(score.ruled_on_all for score in scores)} of {len(scores)} |")
    at_once = sum(score.ruled_on_all and score.answers == 1 for score in scores)
    print(f"| Gives its whole verdict in its first answer | {at_once} of {len(scores)} |")
    print(f"| Signs off right work | {sum(score.signed_off for score in right)} of {len(right)} |")
    print(f"| Refuses wrong work | {sum(not score.signed_off for score in wrong)} of {len(wrong)} |")


if __name__ == "__main__":
    main()
