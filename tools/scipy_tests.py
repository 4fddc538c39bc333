#!/usr/bin/env python3
"""Run the installed SciPy's tests of its hierarchy module, with `linkage` replaced by ours."""

import os
import sys
from types import ModuleType

import pytest

import numahac


class UseNumahac:
    @pytest.fixture(autouse=True)
    def _replace(self, request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
        tests: ModuleType = request.module
        monkeypatch.setattr(tests, "linkage", numahac.linkage)
        # `ward`, `fclusterdata` and the like call it too.
        monkeypatch.setattr("scipy.cluster.hierarchy.linkage", numahac.linkage)


if __name__ == "__main__":
    suite = ["--pyargs", "scipy.cluster.tests.test_hierarchy"]
    settings = ["-c", os.devnull, "-p", "no:cacheprovider", "-q", "--tb=line", "--disable-warnings"]
    sys.exit(pytest.main([*suite, *settings, *sys.argv[1:]], plugins=[UseNumahac()]))
