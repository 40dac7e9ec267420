import os

import pytest

pytest_plugins = ["tests.harness.fixtures"]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"under CI a skip is a failure: {report.longrepr}"
    if report.failed:
        for value in item.funcargs.values():
            for process in getattr(value, "daemons", []):
                report.sections.append((process.name, process.log()[-5000:]))
