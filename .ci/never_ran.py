"""Fail if a test was skipped in every one of the given JUnit reports."""

import sys
from xml.etree import ElementTree

ran, skipped = set(), set()
for report in sys.argv[1:]:
    for case in ElementTree.parse(report).iter("testcase"):
        # A module that skips itself is reported as one case without a class name.
        name = ".".join(filter(None, [case.get("classname"), case.get("name")]))
        (ran if case.find("skipped") is None else skipped).add(name)

never = sorted(name for name in skipped - ran if not any(r.startswith(f"{name}.") for r in ran))
if never or not ran:
    sys.exit("Skipped in every run:\n" + "\n".join(never))
print(f"Each of {len(ran)} tests ran at least once.")
