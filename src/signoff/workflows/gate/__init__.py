"""The gate: the review of `verify`, called by the hooks of a user's own agent.

The agent waits for it at each prompt and each stop. So `answer`, `messages`, `records` and `fingerprint`, which serve
the case that nothing has changed, import no library that is slow to load.
"""
