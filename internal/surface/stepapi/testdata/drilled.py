"""Calls one tool for each fault, and prints what the agent sees."""

import urllib.error

import setback

calls: list[str] = []


@setback.tool(max_attempts=1)
def get_order(fault: str) -> list[int]:
    calls.append(fault)
    return [1]


def describe(error: BaseException | None) -> str:
    if isinstance(error, setback.Failed):
        return f"Failed from {describe(error.__cause__)}"
    if isinstance(error, urllib.error.HTTPError):
        return f"HTTP {error.code}, retry after {error.headers['Retry-After']}"
    return type(error).__name__


for fault in ("none", "throttled", "emptied", "lost"):
    try:
        print(get_order(fault))
    except Exception as error:
        print(describe(error))
print(*calls)
