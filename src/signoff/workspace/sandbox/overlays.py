"""Mounts overlays: with bubblewrap 0.10 or newer itself, and for an older one in a namespace around it."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import psutil

from signoff.config.files import peek, remove_folder
from signoff.workspace.sandbox.view import Overlay

Method = Literal["bubblewrap", "unshare"]
METHODS: tuple[Method, ...] = ("bubblewrap", "unshare")

# Each overlay comes as two arguments. Its folders are reached through links with fixed names,
# because a comma or a colon in a path would split the mount's options.
_MOUNT_EACH = """\
while [ "$1" != -- ]; do
    options="userxattr,index=off,lowerdir=$2,upperdir=upper,workdir=work"
    (cd "$1" && mount -t overlay -o "$options" overlay merged) || exit
    shift 2
done
shift
exec "$@"
"""


def can_be_a_lower(folder: Path, layers: Path) -> bool:
    """Whether a folder can be seen through an overlay.

    An overlay shows no filesystem that is mounted inside it, and cannot hold its own upper layer.
    """
    mount_points = (Path(partition.mountpoint) for partition in psutil.disk_partitions(all=True))
    return not layers.is_relative_to(folder) and not any(folder in point.parents for point in mount_points)


def hides_files(overlay: Overlay) -> bool:
    """Whether something was deleted. The kernel marks a deleted file with a device, and a replaced folder as opaque."""
    for directory, _, names in os.walk(overlay.upper):
        is_replaced = any(name.endswith("overlay.opaque") for name in os.listxattr(directory))
        if is_replaced and (overlay.lowers[0] / os.path.relpath(directory, overlay.upper)).exists():
            return True
        if any(stat.S_ISCHR(os.lstat(os.path.join(directory, name)).st_mode) for name in names):
            return True
    return False


def is_dependable(method: Method) -> bool:
    """Whether mounts made this way succeed one after another.

    With `index` on, the kernel refuses an upper layer while the last process's mount of it is being taken down.
    """
    return method == "unshare" or peek(Path("/sys/module/overlay/parameters/index")).strip() != "Y"


def arguments(method: Method, overlay: Overlay, place: Path) -> list[str]:
    """Bubblewrap's arguments for one overlay."""
    overlay.upper.mkdir(parents=True, exist_ok=True)
    (overlay.work / "work").mkdir(parents=True, exist_ok=True)
    if method == "unshare":
        return ["--bind", str(overlay.work / "merged"), str(place)]
    sources = [word for lower in _existing(overlay) for word in ("--overlay-src", str(lower))]
    return [*sources, "--overlay", str(overlay.upper), str(overlay.work / "work"), str(place)]


def launcher(method: Method, bubblewrap: str, overlays: Iterable[Overlay]) -> list[str]:
    """The start of the command line, up to bubblewrap's own arguments."""
    if method == "bubblewrap":
        return [bubblewrap]
    mounts = [word for overlay in overlays for word in (str(overlay.work), _link_folders(overlay))]
    # Mounting takes the id of root, and the command gets the user's own back.
    as_the_user = ["--unshare-user", "--uid", str(os.getuid()), "--gid", str(os.getgid())]
    return ["unshare", "-Urm", "/bin/sh", "-c", _MOUNT_EACH, "sh", *mounts, "--", bubblewrap, *as_the_user]


def _existing(overlay: Overlay) -> list[Path]:
    """The user may have removed a folder since, and an overlay needs at least one."""
    lowers = [lower for lower in overlay.lowers if lower.is_dir()]
    if lowers:
        return lowers
    (overlay.work / "empty").mkdir(exist_ok=True)
    return [overlay.work / "empty"]


def _link_folders(overlay: Overlay) -> str:
    """Make the links that `_MOUNT_EACH` uses, and return the value of its option `lowerdir`."""
    remove_folder(overlay.work / "lowers")
    for name in ("lowers", "merged"):
        (overlay.work / name).mkdir(exist_ok=True)
    (overlay.work / "upper").unlink(missing_ok=True)
    (overlay.work / "upper").symlink_to(overlay.upper)
    links = {f"lowers/{number}": lower for number, lower in enumerate(reversed(_existing(overlay)))}
    for name, lower in links.items():
        (overlay.work / name).symlink_to(lower)
    return ":".join(links)
