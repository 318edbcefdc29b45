"""Takes all the screenshots of a plan."""

import asyncio

from signoff.tools.visual.browser import started
from signoff.tools.visual.camera import take
from signoff.tools.visual.plan import Plan
from signoff.tools.visual.results import Taken
from signoff.tools.visual.server import ServerError, serving


def take_all(plan: Plan, program: str | None) -> list[Taken]:
    try:
        return asyncio.run(_take_all(plan, program))
    except ServerError as error:
        return [Taken(shot, problem=str(error)) for shot in plan.shots]


async def _take_all(plan: Plan, program: str | None) -> list[Taken]:
    """Take the screenshots one at a time, since a step may change the app's state."""
    async with serving(plan) as url, started(program) as browser:
        return [await take(browser, url, shot) for shot in plan.shots]
