"""Build the bubblewrap command that isolates students' code."""

import errno
import os
import platform
import shutil
import site
import struct
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

lazy import matplotlib

import thesis_ml
from thesis_ml.handbook.errors import UsageError

PACKAGE_DIRECTORY = Path(thesis_ml.__file__).resolve().parent
SANDBOX_HOME = "/tmp/home"
_UNPRIVILEGED_ID = 65534
_PREFIX_ENTRIES = ("bin", "sbin", "lib", "lib32", "lib64", "pyvenv.cfg")
_SYSTEM_PATHS = ("/usr/share", "/etc/alternatives", "/etc/fonts", "/etc/ld.so.cache")

# By machine: the audit architecture, and the numbers of shmget, semget, msgget, memfd_create,
# memfd_secret and io_uring_setup, which allocate memory that no process is charged for, and of
# add_key, request_key and keyctl, which reach the instructor's keyring.
_DENIED_SYSTEM_CALLS = {
    "x86_64": (0xC000003E, (29, 64, 68, 319, 447, 425, 248, 249, 250)),
    "aarch64": (0xC00000B7, (194, 190, 186, 279, 447, 425, 217, 218, 219)),
}


@dataclass(frozen=True)
class Limits:
    """The resource limits of one sandbox. `process_count` includes threads."""

    memory_bytes: int = 4 * 2**30
    disk_bytes: int = 256 * 2**20
    process_count: int = 64


class SandboxUnavailableError(UsageError):
    """No sandbox can be started. The message says how to get one."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"Grading requires a sandbox for students' code, but {cause}. On Linux, install "
            "bubblewrap (`sudo apt install bubblewrap` or `sudo dnf install bubblewrap`) and allow "
            "it to create user namespaces. On macOS or Windows, grade in a Linux virtual machine. "
            "To run students' code with all your permissions instead, pass --no-sandbox."
        )


def get_numba_cache_directory() -> Path | None:
    """Return the directory of the kernels that grading compiles; None for the package's own."""
    if configured_directory := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(configured_directory, "coursework").resolve()
    if os.access(PACKAGE_DIRECTORY, os.W_OK):
        return None
    return Path.home() / ".cache/thesis-ml/numba"


def get_import_paths() -> list[Path]:
    """Return the directories of installed packages."""
    user_paths = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return [Path(path) for path in (*user_paths, *site.getsitepackages())]


def build_seccomp_filter() -> bytes:
    """Return a classic BPF program that makes `_DENIED_SYSTEM_CALLS` fail with ENOSYS."""
    if (machine := platform.machine()) not in _DENIED_SYSTEM_CALLS:
        raise SandboxUnavailableError(f"it supports only x86_64 and aarch64, not {machine!r}")
    architecture, numbers = _DENIED_SYSTEM_CALLS[machine]
    load, jump_if_equal, jump_if_at_least, return_action = 0x20, 0x15, 0x35, 0x06
    deny = (return_action, 0, 0, 0x00050000 | errno.ENOSYS)
    # An instruction is (opcode, offset if true, offset if false, operand).
    program = [(load, 0, 0, 4), (jump_if_equal, 1, 0, architecture), deny, (load, 0, 0, 0)]
    program += [(jump_if_at_least, 0, 1, 0x40000000), deny]  # The x32 ABI has other numbers.
    for number in numbers:
        program += [(jump_if_equal, 0, 1, number), deny]
    program.append((return_action, 0, 0, 0x7FFF0000))
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)


def build_sandbox_command(
    limits: Limits, private_paths: Iterable[Path], seccomp_descriptor: int
) -> list[str]:
    """Return the command prefix that runs a program in a new sandbox, without `private_paths`."""
    bubblewrap = _find_program("bwrap")
    mounts = _build_mount_options(private_paths)
    size = ("--size", str(limits.disk_bytes))
    command = [
        *(bubblewrap, "--unshare-all", "--unshare-user", "--disable-userns"),
        *("--die-with-parent", "--new-session", "--cap-drop", "ALL", "--hostname", "sandbox"),
        *("--seccomp", str(seccomp_descriptor), "--proc", "/proc", "--dev", "/dev"),
        *(*size, "--tmpfs", "/dev/shm", *size, "--tmpfs", "/tmp", "--dir", SANDBOX_HOME),
        *mounts,
        *("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", SANDBOX_HOME),
    ]
    if os.getuid() != 0:
        return command
    # RLIMIT_NPROC does not apply to root, so an unprivileged user creates the sandbox. An outer
    # sandbox gives that user a path to the mounts, which may be under /root. The kernel mounts a
    # new /proc only where an unmasked one exists, hence /host-proc.
    setpriv = _find_program("setpriv")
    return [
        *(bubblewrap, "--unshare-pid", "--die-with-parent", "--proc", "/proc", "--dev", "/dev"),
        *("--bind", "/proc", "/host-proc", "--dir", "/tmp", *mounts),
        *("--ro-bind", bubblewrap, "/bwrap", "--ro-bind", setpriv, "/setpriv"),
        *("--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "/setpriv", "--clear-groups"),
        *(f"--reuid={_UNPRIVILEGED_ID}", f"--regid={_UNPRIVILEGED_ID}", "--inh-caps=-all"),
        *("/bwrap", *_redirect_bind_sources(command[1:])),
    ]


def _find_program(name: str) -> str:
    if (path := shutil.which(name)) is None:
        raise SandboxUnavailableError(f"{name} is not on the PATH")
    return path


def _redirect_bind_sources(options: list[str]) -> list[str]:
    """Replace each bind's source by its destination, where the outer sandbox has mounted it."""
    return [
        options[index + 1] if index and options[index - 1] == "--ro-bind" else option
        for index, option in enumerate(options)
    ]


def _build_mount_options(private_paths: Iterable[Path]) -> list[str]:
    """Return the options that mount the Python environment read-only, and mask private paths."""
    prefixes = {Path(prefix) for prefix in ("/", "/usr", sys.prefix, sys.base_prefix)}
    prefixes |= {prefix.resolve() for prefix in prefixes}
    # Neither a whole prefix nor the package's parent is mounted: either can be a checkout.
    candidates = {prefix / entry for prefix in prefixes for entry in _PREFIX_ENTRIES}
    candidates |= {*map(Path, _SYSTEM_PATHS), *get_import_paths(), PACKAGE_DIRECTORY}
    candidates |= set(filter(None, [get_numba_cache_directory()]))
    sources = {path: path.resolve() for path in candidates if path.exists()}
    # Without its font list, matplotlib would scan all fonts in every sandbox.
    for path in Path(matplotlib.get_cachedir()).glob("fontlist-*.json"):
        sources[Path(SANDBOX_HOME, ".cache/matplotlib", path.name)] = path
    options = {path: ["--ro-bind", str(source), str(path)] for path, source in sources.items()}

    link = Path(sys.executable)
    while True:
        if not any(map(link.is_relative_to, sources)):
            options[link] = ["--ro-bind", str(link.resolve()), str(link)]
        if not link.is_symlink():
            break
        link = Path(os.path.normpath(link.parent / link.readlink()))

    for private_path in (*private_paths, Path.home(), PACKAGE_DIRECTORY.parent / "book"):
        private_path = private_path.resolve()
        for destination, source in sources.items():
            if private_path.exists() and source in private_path.parents:
                path = destination / private_path.relative_to(source)
                mask = ["--size", "4096", "--tmpfs"]
                options[path] = [
                    *(mask if private_path.is_dir() else ["--ro-bind", os.devnull]),
                    str(path),
                ]
    # A directory is mounted before its contents. --dir makes the parents world-readable.
    return [
        option for path in sorted(options) for option in ("--dir", str(path.parent), *options[path])
    ]
