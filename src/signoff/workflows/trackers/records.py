"""What we read of a tracker's answers. GitHub and Gitea agree on nearly all of it."""

from typing import Annotated, TypeVar

from pydantic import AliasPath, BaseModel, BeforeValidator, Field

_T = TypeVar("_T")
Text = Annotated[str, BeforeValidator(lambda text: text or "")]
Many = Annotated[list[_T], BeforeValidator(lambda items: items or [])]


class User(BaseModel):
    login: str
    type: str = "User"


class Named(BaseModel):
    name: str


class Post(BaseModel):
    body: Text = ""
    user: User | None = None
    author_association: str = ""
    html_url: str = ""


class TrackerIssue(Post):
    number: int
    title: str
    state: str
    labels: Many[Named] = Field(default_factory=list)
    type: Named | None = None
    comments: int = 0
    pull_request: object = None

    @property
    def label_names(self) -> set[str]:
        return {label.name.casefold() for label in self.labels}


class Labelling(BaseModel):
    """An entry of an issue's timeline, which may be of any other kind too."""

    label: Named | None = None
    event: str = ""
    actor: User | None = None
    # Gitea's names:
    user: User | None = None
    body: Text = ""

    @property
    def added_by(self) -> User | None:
        return self.actor if self.event == "labeled" else self.user if not self.event and self.body == "1" else None


class PullRequest(BaseModel):
    html_url: str
    branch: str = Field(validation_alias=AliasPath("head", "ref"))
    repository: str = Field("", validation_alias=AliasPath("head", "repo", "full_name"))


class TrackerRepository(BaseModel):
    full_name: str
    clone_url: str
