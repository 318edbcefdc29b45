"""The base class of all stored values."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """A frozen value that can be stored in the log. Give each new field a default, so that old logs open."""

    model_config = ConfigDict(frozen=True, defer_build=True)
