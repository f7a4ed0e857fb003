# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the log of `strace -ff -yy` says of each call's paths, descriptors, addresses and arguments, in our notation."""

import codecs
import re
from pathlib import Path
from typing import NamedTuple, Optional

STRING = r'"(?:[^"\\]|\\.)*"'
TARGET = rf"<(?:[\w/-]+:\[(?:{STRING}|[^\"])*?\]|(?:/|anon_inode:)(?:[^<>\\]|\\.)*(?:<[^>]*>)?)>"
TOKEN = re.compile(rf"{STRING}|{TARGET}|.")
DESCRIPTOR = re.compile(r"(\d+|AT_FDCWD)<(.*?)(?:<(?:char|block) [\d:]+>)?>(?: ?\(deleted\))?")
ADDRESSES = {
    r'\{sa_family=AF_INET, sin_port=htons\((\d+)\), sin_addr=inet_addr\("(.*)"\)\}': r"\2:\1",
    r'\{sa_family=AF_INET6, sin6_port=htons\((\d+)\), .*AF_INET6, "(.*)", .*sin6_scope_id=0\}': r"[\2]:\1",
    r'\{sa_family=AF_UNIX, sun_path=(@?)"(.*)"\}': r"\1\2",
    r"\{sa_family=AF_UNIX\}": "[unnamed]",
}
# By call, how many of its first strings are paths. In any other call, they all are.
PATH_COUNTS = {"readlink": 1, "readlinkat": 1, "getxattr": 1, "lgetxattr": 1,
               **dict.fromkeys(["read", "write", "pread64", "pwrite64", "sendto", "recvfrom", "getrandom", "getcwd",
                                "setsockopt", "getsockopt", "prctl", "fgetxattr", "memfd_create"], 0)}


class Call(NamedTuple):
    line: str
    name: str
    paths: list[str]
    descriptors: list[tuple[int, str]]  # the arguments that it found a target for, as their numbers and that
    address: Optional[str]
    argv: Optional[str]


def unescape(text: str) -> str:
    return codecs.decode(text, "unicode_escape").encode("latin-1").decode(errors="replace")


def split_arguments(text: str) -> list[str]:
    """The text starts after the call's parenthesis."""
    arguments, depth = [""], 0
    for token in TOKEN.findall(text):
        depth += (token in "([{") - (token in ")]}")
        if depth < 0:
            break
        if token == "," and not depth:
            arguments.append("")
        else:
            arguments[-1] += token
    return [argument.strip() for argument in arguments]


def address_of(argument: str) -> str:
    for pattern, ours in ADDRESSES.items():
        if match := re.fullmatch(pattern, argument):
            return unescape(match.expand(ours))
    return argument


def parse(line: str) -> Call:
    name, rest = line.split("(", 1)
    arguments = split_arguments(rest)
    strings = [unescape(argument[1:-1]) for argument in arguments if re.fullmatch(STRING, argument)]
    descriptors = [(-100 if match[1] == "AT_FDCWD" else int(match[1]), unescape(match[2]))
                   for match in map(DESCRIPTOR.fullmatch, arguments) if match]
    addresses = [address_of(argument) for argument in arguments if argument.startswith("{sa_family=")]
    lists = [" ".join(unescape(string[1:-1]) for string in re.findall(STRING, argument))
             for argument in arguments if name.startswith("execve") and argument.startswith("[")]
    return Call(line, name, strings[:PATH_COUNTS.get(name)], descriptors, addresses[0] if addresses else None,
                lists[0] if lists else None)


def read(prefix: Path) -> dict[int, list[Call]]:
    """By task, the calls that returned, if only to be restarted."""
    return {int(log.suffix[1:]): [parse(line) for line in log.read_text().splitlines()
                                  if re.match(r"\w+\(", line) and not line.endswith("= ?")]
            for log in prefix.parent.glob(f"{prefix.name}.*")}
