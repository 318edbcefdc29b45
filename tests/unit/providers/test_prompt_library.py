"""System prompts that cannot be used."""

import pytest

from signoff.config.settings import Settings
from signoff.core.errors import InputError
from signoff.providers.scripted.scratch_home import write_files
from signoff.providers.system_prompts import Library


@pytest.mark.parametrize(
    ("files", "name", "cause"),
    [
        ({}, "unatended", "Did you mean unattended"),
        ({}, "../settings", "no system prompt"),
        ({}, "opencode", "Codex cannot be given it"),
        ({}, "codex_gpt-5.5", "need Codex to be installed"),
        ({"blank.md": "\r\n"}, "blank", "is empty"),
        ({"None.md": "Words."}, "none", "Rename the file"),
        ({"big.md": "x" * 2**21}, "big", "size limit"),
    ],
)
def test_a_prompt_that_cannot_be_used_is_named(home, monkeypatch, tmp_path, files, name, cause):
    monkeypatch.setenv("PATH", str(tmp_path))
    write_files(home.prompts, files)
    with pytest.raises(InputError, match=cause):
        Library(home, Settings(engine="codex")).checked(name)
