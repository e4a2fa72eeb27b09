"""The service's command and the alert rules, on the metrics that the program really writes."""

import json
import re
import shutil
import subprocess

import pytest

from lib import project

DEPLOY = project.ROOT / "backups/deploy"
PROMTOOL = project.TOOLS / "prometheus/usr/bin/promtool"
HOUR = 3600


def run_service(program, repository, directory):
    """Gives the metrics of one run of the service's command."""
    command = re.search("^ExecStart=\\S+ (.*)", (DEPLOY / "pagesum.service").read_text(), re.M)[1]
    places = {"${METRICS}": directory / "m.prom", "${REPOSITORY}": repository}
    words = [
        places.get(it) or it.replace("/var/lib/pagesum", str(directory)) for it in command.split()
    ]
    subprocess.run([program, *words], capture_output=True, timeout=120)
    metrics = (directory / "m.prom").read_text()
    subprocess.run([PROMTOOL, "check", "metrics"], input=metrics, text=True, check=True)
    return [line.rsplit(" ", 1) for line in metrics.splitlines() if not line.startswith("#")]


def assert_alerts(metrics, directory, hours, expected, commit_hours=0):
    """Prometheus's clock begins at the end of the run, and the last commit is this long before."""
    ended = next(int(value) for name, value in metrics if "last_run" in name)

    def series(name, value):
        if "timestamp" in name:
            value = -commit_hours * HOUR if "recoverable" in name else int(value) - ended
        return {"series": name, "values": f"{value}+0x{hours * 15}"}

    firing = [{"labels": f'{{alertname="{it}"}}', "value": 1} for it in expected]
    query = 'count by (alertname) (ALERTS{alertstate="firing"})'
    test = {
        "interval": "4m",
        "input_series": [series(*it) for it in metrics],
        "promql_expr_test": [{"expr": query, "eval_time": f"{hours}h", "exp_samples": firing}],
    }
    rules = [str(DEPLOY / "pagesum.rules.yml")]
    file = directory / "test.json"
    file.write_text(json.dumps({"rule_files": rules, "evaluation_interval": "4m", "tests": [test]}))
    project.run([PROMTOOL, "test", "rules", file])


@pytest.fixture
def repository(originals, tmp_path):
    return shutil.copytree(originals / "block-incremental", tmp_path / 'a "name"', symlinks=True)


def test_a_sound_repository_raises_an_alert_only_when_it_is_old(program, repository, tmp_path):
    metrics = run_service(program, repository, tmp_path)
    assert_alerts(metrics, tmp_path, 30, [])
    assert_alerts(metrics, tmp_path, 40, ["PagesumHasNotRun"])
    assert_alerts(metrics, tmp_path, 2, ["PagesumRecoveryPointIsOld"], commit_hours=30)


def test_damage_raises_an_alert(program, repository, tmp_path):
    next(repository.glob("backup/main/*F/bundle/1")).unlink()
    assert_alerts(run_service(program, repository, tmp_path), tmp_path, 1, ["PagesumFoundDamage"])


def test_a_check_that_never_succeeds_raises_an_alert(program, tmp_path):
    metrics = run_service(program, tmp_path / "unmounted", tmp_path)
    assert_alerts(metrics, tmp_path, 80, ["PagesumHasNotRun", "PagesumRoundIsOverdue"])
