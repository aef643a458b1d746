import json
import os
import subprocess
import sys

from tests.kit.isolation import ROOT

PROBE = """
import json, os
from tests.kit.isolation import isolate
isolate()
print(json.dumps(dict(os.environ)))
"""


def test_no_credential_home_or_ci_setting_reaches_the_tests(tmp_path):
    outside = str(tmp_path / "outside")
    names = (
        *("ANTHROPIC_API_KEY", "AWS_PROFILE", "AWS_SECRET_ACCESS_KEY", "CLAUDE_CONFIG_DIR"),
        *("HOME", "CI", "GITHUB_ACTIONS", "FORCE_COLOR"),
    )
    environment = os.environ | dict.fromkeys(names, outside)
    printed = subprocess.check_output([sys.executable, "-c", PROBE], cwd=ROOT, env=environment)
    inside = json.loads(printed)
    assert inside["AWS_EC2_METADATA_DISABLED"] == "true"
    assert [name for name, value in inside.items() if value == outside] == []
