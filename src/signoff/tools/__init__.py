"""What stands beside a run: the research tools, visual comparison, the Claude Code plugin and `signoff update`.

No run imports them. Each may import any package but `ui`.
"""
