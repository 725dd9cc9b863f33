import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer import Typer
from typer.testing import CliRunner

from stockade.cli import offline

FILES = {
    "host": "profile host {\n  file,\n  deny /sys/firmware/** r,\n}\n",
    "clean": "profile clean {\n  /etc/hosts r,\n}\n",
    "blocked": "profile blocked {\n  /sys/firmware/a r,\n}\n",
    "partial": "profile partial {\n  include <sys>\n}\n",
    "expecting": "profile expecting {\n  # expect allow r /a\n}\n",
    "broken": "profile broken {\n  /a z,\n}\n",
    "untidy": "profile untidy{,2} {\n/a   r,  # why\n}",
    "empty": "",
    "comment": "# none\n",
    "base/sys": "/sys/** r,\n",
    "first/sys": "/etc/passwd r,\n",
}


@pytest.fixture
def stockade(tmp_path, monkeypatch, capsys):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)

    def run(line):
        command, *arguments = line.split()
        try:
            status = offline.main(command, ["--base", "base", *arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("check clean --host host", 0),
        ("check clean blocked --host host", 1),
        ("check blocked --host host --fail-on never", 0),
        ("check partial --host host", 0),
        ("check partial --host host --fail-on partial", 1),
        ("check partial --host host --fail-on implicit -I first", 0),
        ("check expecting --host host", 1),
        ("check clean broken --host host", 2),
        ("check clean --host broken", 2),
        ("check clean --host host --host-profile other", 2),
        ("check absent --host host", 2),
        ("check empty --host host", 2),
        ("check clean --host comment", 2),
        ("check clean", 2),
        ("check clean --host host --fail-on sometimes", 2),
        ("lint clean", 0),
        ("lint clean broken", 1),
        ("lint .", 1),
        ("lint absent", 2),
        ("lint clean -I absent", 2),
        ("query clean /etc/hosts", 0),
        ("query clean /etc/hosts --profile other", 2),
        ("query broken /a", 2),
        ("diff clean blocked", 0),
        ("diff clean blocked --exit-code", 1),
        ("diff clean clean --exit-code", 0),
        ("diff clean broken", 2),
        ("fmt clean --check", 0),
        ("fmt untidy --check", 1),
        ("fmt broken", 2),
    ],
)
@pytest.mark.parametrize("style", ["", " --json"])
def test_exit_status(stockade, line, status, style):
    found, out, err = stockade(line + style)
    assert found == status
    if style and "usage:" not in err:
        assert isinstance(json.loads(out), dict)
    assert status != 2 or out or err


def test_check_as_text(stockade):
    _, out, _ = stockade("check partial clean --host host")
    assert out.splitlines()[:6] == [
        "profile partial",
        "base/sys:1:1: partial: /sys/** r,",
        "    The host denies reading on some paths of this rule.",
        "    included from partial:2:3",
        "    host rule: deny /sys/firmware/** r,  (host:3)",
        "    example: read /sys/firmware/dmi/tables/DMI",
    ]
    assert out.endswith("2 profiles: 1 partial\n")


def test_a_file_that_was_not_checked_is_never_summed_up_as_clean(stockade):
    _, out, err = stockade("check clean broken --host host")
    assert out == "1 profile: 1 file not checked\n"
    assert err.startswith("broken:2:6: error: unknown permission `z`")


def test_a_file_without_a_profile_is_named(stockade):
    assert "comment holds no profile" in stockade("check comment clean --host host")[1]


def test_json_has_the_published_keys(stockade):
    (profile,) = json.loads(stockade("check blocked --host host --json")[1])["profiles"]
    assert profile.keys() >= {"file", "name", "complete", "findings"}
    (finding,) = profile["findings"]
    assert finding.keys() >= {"class", "severity", "rule", "denied_by", "witnesses"}
    assert finding["denied_by"][0].items() >= {"file": "host", "line": 3}.items()

    files = json.loads(stockade("lint clean broken --json")[1])["files"]
    assert [file["file"] for file in files] == ["clean", "broken"]
    expected = {"severity": "error", "code": "unknown-permission", "line": 2, "column": 6}
    assert files[1]["diagnostics"][0].items() >= expected.items()

    answer = json.loads(stockade("query host /sys/firmware/a --json")[1])["paths"][
        "/sys/firmware/a"
    ]
    assert (answer["owner"], answer["other"]) == ("walkmx", "walkmx")
    assert [rule["line"] for rule in answer["rules"]] == [2, 3]

    (changed,) = json.loads(stockade("diff clean blocked --json")[1])["profiles"]
    assert changed.keys() >= {"name", "complete", "granted", "revoked"}
    assert changed["revoked"][0]["witnesses"][0]["path"] == "/etc/hosts"


def test_compiler_style_is_one_line_for_each_result(stockade):
    _, out, _ = stockade("check blocked expecting --host host --format compiler")
    assert [line.split(" ")[:2] for line in out.splitlines()] == [
        ["blocked:2:3:", "error:"],
        ["expecting:2:3:", "error:"],
    ]


def test_sarif_places_a_result_in_the_checked_file(stockade):
    log = json.loads(stockade("check partial --host host --format sarif")[1])
    (run,) = log["runs"]
    (result,) = run["results"]
    assert log["version"] == "2.1.0"
    assert (result["ruleId"], result["level"]) == ("file-partial", "warning")
    assert run["tool"]["driver"]["rules"] == [{"id": "file-partial"}]
    places = [at["physicalLocation"] for at in result["locations"] + result["relatedLocations"]]
    assert [(at["artifactLocation"]["uri"], at["region"]["startLine"]) for at in places] == [
        ("partial", 2),
        ("base/sys", 1),
        ("host", 3),
    ]


def test_diff_says_when_nothing_changes(stockade):
    assert stockade("diff clean clean")[1].startswith("No change")


def test_fmt_prints_or_rewrites(stockade):
    tidy = "profile untidy{,2} {\n  /a r,  # why\n}\n"
    assert stockade("fmt untidy")[1] == tidy
    assert stockade("fmt untidy broken --write")[0] == 2
    assert (Path("untidy").read_text(), Path("broken").read_text()) == (tidy, FILES["broken"])


def test_a_quoted_include_is_read_from_the_working_directory_and_never_above(stockade):
    Path("a").write_text('profile a {\n  include "first/sys"\n}\n')
    assert "owner r" in stockade("query a /etc/passwd")[1]
    Path("a").write_text(f'profile a {{\n  include "{Path.cwd()}/first/sys"\n}}\n')
    assert "outside the include library" in stockade("lint a")[1]


def test_policy_text_cannot_steer_the_terminal(stockade):
    Path("a").write_text('profile a {\n  "/sys/firmware/\x1bc" r,\n}\n')
    out = stockade("check a --host host")[1]
    assert "\\x1bc" in out
    assert "\x1b" not in out


def test_the_commands_also_run_through_typer(stockade):
    app = Typer()
    offline.register(app)
    result = CliRunner().invoke(app, ["check", "blocked", "--host", "host", "-I", "base", "--json"])
    assert (result.exit_code, json.loads(result.stdout)["complete"]) == (1, True)


def test_the_installed_command_starts_without_the_server_or_its_libraries(stockade):
    program = Path(sys.executable).with_name("stockade")
    line = [sys.executable, "-X", "importtime", program, "lint", "clean"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "argparse" in loaded
    assert not loaded & {"pydantic", "typer", "rich", "sqlalchemy", "fastapi"}
