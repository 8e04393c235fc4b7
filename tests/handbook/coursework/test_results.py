"""From recorded scores to the grade file. The stored course already has ann's 4.5 of 7 points."""

from pathlib import Path

import pandas as pd
import pytest
from roster_helpers import record_submissions, write_files

from thesis_ml.handbook.cli import main

pytestmark = pytest.mark.usefixtures("stored_course")

LATE_POLICY = "due = 2027-03-05 12:00:00\npercent_per_day = 10\n"


def write_policy(text):
    Path("course/policy.toml").write_text(f'[assignments.tiny]\nignored = ["ann"]\n{text}')


def import_roster(text, *options):
    Path("roster.csv").write_text(text)
    assert main(["coursework", "roster", "course", "roster.csv", *options]) == 0


def export_lines(platform, *options, expected_status=0):
    arguments = ["coursework", "export", "course", "tiny", "--platform", platform, *options]
    assert main(arguments) == expected_status
    if expected_status != 2:
        return Path(f"course/upload/tiny-{platform}.csv").read_text().splitlines()


def test_export_moodle_uses_worksheet_times():
    record_submissions([(f"Al Ray_{n}_assignsubmission_file_a.ipynb", 5, "") for n in (7, 8)])
    import_roster(
        "Identifier,Full name,Status,Grade,Last modified (submission)\n"
        'Participant 7,Al Ray,Submitted,,"Friday, 5 March 2027, 11:05 AM"\n'
        'Participant 8,Al Ray,Submitted,,"Saturday, 6 March 2027, 1:05 PM"\n'
        "Participant 9,=1+1,No submission,,-\n",
        "--assignment=tiny",
    )
    write_policy(LATE_POLICY)
    assert export_lines("moodle", "--missing-as-zero") == [
        "Identifier,Full name,Grade,Last modified (grade)",
        "Participant 7,Al Ray,5,-",
        "Participant 8,Al Ray,3.6,-",
        "Participant 9,'=1+1,0,-",
    ]


def test_export_canvas_withholds_late_submission_without_time(capsys):
    record_submissions([("rayal_7_1_a.ipynb", 5, ""), ("libo_LATE_8_2_a.ipynb", 5, "")])
    record_submissions([("rayal_7_3_a-1.ipynb", 4, "second attempt")])
    import_roster(
        "Student,ID,SIS User ID,SIS Login ID,Section,Week 7 (55)\n"
        '"Ray, Al",7,007,aray,A,\n"Li, Bo",8,008,bli,A,\n"Ng, Cy",9,009,cng,A,\n'
    )
    write_policy(LATE_POLICY)
    export_lines("canvas", expected_status=2)
    output = capsys.readouterr()
    assert "Week 7 (55)" in output.err and "1 missing: Ng, Cy" in output.out
    assert "time of libo-8 is unknown" in output.out
    assert export_lines("canvas", "--column=week 7", expected_status=1) == [
        "Student,ID,SIS User ID,SIS Login ID,Section,Week 7 (55)",
        '"Ray, Al",7,007,aray,,4',
    ]
    write_policy(LATE_POLICY + "submitted.libo-8 = 2027-03-05 12:01:00")
    assert export_lines("canvas", "--column=week 7")[2:] == ['"Li, Bo",8,008,bli,,4.3']


def test_export_blackboard_selects_last_attempt():
    attempts = [("k_lee", 6, 5), ("k_lee", 4, 3), ("m_lee", 7, 5)]
    record_submissions(
        [
            (f"HW_{user}_attempt_2027-03-0{day}-10-00-00_a.ipynb", points, "")
            for user, day, points in attempts
        ]
    )
    import_roster("Username,tiny [Total Pts: 7 Score] |55\nk_lee,\nm_lee,\n")
    write_policy(LATE_POLICY + "extensions.m_lee = 2027-03-07")
    assert export_lines("blackboard") == [
        '"Username","tiny [Total Pts: 7 Score] |55"',
        '"k_lee","4.3"',
        '"m_lee","5"',
    ]
    assert main(["coursework", "grade", "course", "submissions"]) == 0
    assert "0.7 points leaves 4.3" in Path("course/feedback/k_lee/tiny/tiny.html").read_text()
    assert pd.read_csv("course/totals.csv")["final_points"].tolist() == [4.3, 5]
    write_policy(LATE_POLICY + 'selected = ["k_lee-2"]')
    assert export_lines("blackboard")[1:] == ['"k_lee","3"', '"m_lee","3.6"']


def test_export_brightspace_reports_namesakes(capsys):
    record_submissions([(f"{n}-9 - Al Ray - Mar 5, 2027 905 AM - a.ipynb", n, "") for n in (1, 2)])
    write_policy("")
    export_lines("brightspace", expected_status=2)
    assert "has no username" in capsys.readouterr().err
    import_roster("OrgDefinedId,Last Name,First Name\n#007,Ray,Al\n#008,Ray,Al\n")
    export_lines("brightspace", "--missing-as-zero", expected_status=2)
    assert "al-ray-1-9 matches 2 students" in capsys.readouterr().out
    write_policy('students = {al-ray-1-9 = "008", al-ray-2-9 = "007"}')
    assert export_lines("brightspace") == [
        "OrgDefinedId,tiny Points Grade,End-of-Line Indicator",
        "#007,2,#",
        "#008,1,#",
    ]


def test_export_withholds_ambiguous_and_pending_results(capsys):
    record_submissions([("al.ipynb", 1, ""), ("bo.ipynb", None, ""), ("cy.ipynb", 2, "")])
    record_submissions([("al.ipynb", 3, "changed"), ("Cy Ng.ipynb", 3, "")])
    import_roster("Name,Username\nAnn Li,ann\nAl Ray,al\nBo Li,bo\nCy Ng,cy\n")
    assert export_lines("blackboard", expected_status=1)[1:] == ['"ann","4.5"']
    output = capsys.readouterr().out
    assert "Which of al, al-2 counts?" in output and "1 awaiting the instructor" in output
    assert "cy-ng matches the same student" in output and "missing" not in output


def test_export_prefers_gradable_attempt():
    record_submissions([("HW_al_attempt_2027-03-01-10-00-00_a.ipynb", 5, "")])
    write_files(Path("second"), {"HW_al_attempt_2027-03-02-10-00-00_a.pdf": b"%PDF"})
    assert main(["coursework", "grade", "course", "second"]) == 0
    write_policy("")
    assert export_lines("blackboard")[1:] == ['"al","5"']


@pytest.mark.parametrize("setting", ['selected = ["anne"]', "extensions.anne = 2027-03-07"])
def test_export_rejects_unknown_id(capsys, setting):
    write_policy(setting)
    export_lines("moodle", expected_status=2)
    assert "['anne']" in capsys.readouterr().err


def test_export_withholds_plain_file_without_time(capsys):
    record_submissions([("al.ipynb", 5, "")])
    write_policy(LATE_POLICY)
    export_lines("blackboard", expected_status=2)
    assert "time of al is unknown" in capsys.readouterr().out


def test_export_applies_roster_time_to_last_attempt_only():
    for answer in ("first", "second"):
        record_submissions([("rayal_7_1_a.ipynb", 5, answer)])
    import_roster('Name,Submitted\n"Ray, Al",2027-03-05 13:00\n', "--assignment=tiny")
    write_policy(LATE_POLICY)
    assert export_lines("canvas")[1:] == ['"Ray, Al",7,,,,4.3']
    write_policy(LATE_POLICY + 'selected = ["rayal-7"]')
    assert export_lines("canvas")[1:] == ['"Ray, Al",7,,,,5']


def test_export_rejects_repeated_platform_id(capsys):
    record_submissions([("rayal_7_1_a.ipynb", 5, ""), ("libo_7_2_a.ipynb", 5, "")])
    write_policy("")
    export_lines("canvas", expected_status=2)
    assert "another student have the id '7'" in capsys.readouterr().err


def test_export_refuses_zeros_while_submission_is_unmatched(capsys):
    import_roster("Name,Username\nAl Ray,al\n")
    export_lines("blackboard", "--missing-as-zero", expected_status=2)
    assert "requires that every submission matches" in capsys.readouterr().err
