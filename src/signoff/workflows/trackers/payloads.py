"""The JSON that GitHub and Gitea have in common, and its translation into neutral records."""

from typing import Annotated, TypeVar

from pydantic import AliasChoices, AliasPath, BaseModel, BeforeValidator, Field, ValidationError

from signoff.workflows.trackers.base import Author, IssueComment, PullRequest, ReviewComment, TrackerError, TrackerIssue

Payload = TypeVar("Payload", bound=BaseModel)
Text = Annotated[str, BeforeValidator(lambda text: text or "")]


def parse(model: type[Payload], data: object) -> Payload:
    """Validate an answer. Raises TrackerError if it has another shape."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        kind = model.__name__.removesuffix("Json")
        raise TrackerError(f"The tracker's answer is no {kind}: {where} {problem['msg']}.", 200) from None


class UserJson(BaseModel):
    login: str
    type: str = "User"

    def as_author(self, association: str = "") -> Author:
        # A MEMBER or a COLLABORATOR may have no more than the right to read.
        return Author(self.login, is_bot=self.type == "Bot", is_known_collaborator=association == "OWNER")


class LabelJson(BaseModel):
    name: str


class CommentJson(BaseModel):
    id: int = 0
    body: Text = ""
    user: UserJson | None = None
    author_association: str = ""
    html_url: str = ""

    @property
    def author(self) -> Author | None:
        return self.user.as_author(self.author_association) if self.user else None

    def as_comment(self) -> IssueComment:
        return IssueComment(self.body, self.author, self.html_url)

    def as_review_comment(self, kind: str, place: str = "") -> ReviewComment:
        return ReviewComment(f"{kind} {self.id}", self.body, self.author, place)


class ReviewJson(CommentJson):
    state: str
    dismissed: bool = False

    @property
    def stands(self) -> bool:
        return self.state not in ("PENDING", "DISMISSED", "REQUEST_REVIEW") and not self.dismissed


class LineCommentJson(CommentJson):
    pull_request_review_id: int | None = None
    path: Text = ""
    diff_hunk: Text = ""
    resolver: UserJson | None = None

    def on_its_lines(self) -> ReviewComment:
        last_lines = "\n".join(self.diff_hunk.splitlines()[-8:])
        return self.as_review_comment("line", f"On the last of these lines of {self.path}:\n{last_lines}")


class StatusJson(BaseModel):
    context: Text = ""
    state: str = Field(validation_alias=AliasChoices("state", "status"))
    description: Text = ""


class MergeableJson(BaseModel):
    mergeable: bool | None = None


class IssueJson(CommentJson):
    number: int
    title: str
    state: str
    labels: list[LabelJson] | None = None
    type: LabelJson | None = None
    comments: int = 0
    pull_request: object = None

    def as_issue(self) -> TrackerIssue:
        return TrackerIssue(
            number=self.number,
            title=self.title,
            body=self.body,
            author=self.author,
            is_open=self.state == "open",
            labels=frozenset(label.name.casefold() for label in self.labels or ()),
            kind=self.type.name if self.type else "",
            has_comments=bool(self.comments),
        )


class PullRequestJson(BaseModel):
    html_url: str
    number: int
    state: str
    body: Text = ""
    base: str = Field(validation_alias=AliasPath("base", "ref"))
    branch: str = Field(validation_alias=AliasPath("head", "ref"))
    repository: str = Field("", validation_alias=AliasPath("head", "repo", "full_name"))

    def as_pull_request(self) -> PullRequest:
        return PullRequest(self.html_url, self.branch, self.number, self.base, self.state == "open", self.body)


class RepositoryJson(BaseModel):
    full_name: str
    clone_url: str
    default_branch: str = ""
    may_read: bool = Field(False, validation_alias=AliasPath("permissions", "pull"))
    may_push: bool = Field(False, validation_alias=AliasPath("permissions", "push"))
