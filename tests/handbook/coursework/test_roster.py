import pytest

from thesis_ml.handbook.coursework.matching import find_candidates
from thesis_ml.handbook.coursework.platforms import Origin
from thesis_ml.handbook.coursework.roster import Student, parse_roster, read_roster, write_roster
from thesis_ml.handbook.errors import UsageError

MOODLE_WORKSHEET = """\
Identifier,"Full name","Email address",Status,Grade,"Last modified (submission)"
"Participant 7","Zoë Ng",z@example.edu,Submitted,,"Friday, 5 March 2027, 9:05 PM"
"Participant 8","Al Ray",a@example.edu,"No submission",,-
"""
CANVAS_GRADEBOOK = """\
Student,ID,SIS User ID,SIS Login ID,Section,tiny (55),Current Score
,,,,,Manual Posting,
    Points Possible,,,,,7.00,(read only)
"Ng, Zoë",7,007,zng,A,,
"Ray, Al",8,008,aray,A,3.00,42.86
"""
BRIGHTSPACE_GRADES = """\
OrgDefinedId,Username,Last Name,First Name,tiny Points Grade <Numeric MaxPoints:7>,End-of-Line Indicator
#007,#zng,Ng,Zoë,,#
#008,#aray,Ray,Al,3,#
"""
BLACKBOARD_GRADES = """\
Last Name\tFirst Name\tUsername\tStudent ID\ttiny [Total Pts: 7 Score] |55
Ng\tZoë\tzng\t007\t
Ray\tAl\taray\t008\tNeeds Grading
"""
ZOE = Student("Ng, Zoë", "zng", "", "007")


def parse_text(tmp_path, text, encoding="utf-8"):
    (tmp_path / "roster.csv").write_text(text, encoding=encoding)
    return parse_roster(tmp_path / "roster.csv")[0]


@pytest.mark.parametrize(
    ("text", "encoding", "expected"),
    [
        (
            MOODLE_WORKSHEET,
            "utf-8-sig",
            Student("Zoë Ng", "", "z@example.edu", "", "", "7", "2027-03-05T21:05:00"),
        ),
        (CANVAS_GRADEBOOK, "utf-8", Student("Ng, Zoë", "zng", "", "007", "7")),
        (BRIGHTSPACE_GRADES, "utf-8", ZOE),
        (BLACKBOARD_GRADES, "utf-16", ZOE),
        (
            "ML 2027\n\nSURNAME;Given name;Login;ID\nNg; Zoë;zng;007\n;;;\nRay;Al;aray;8\n",
            "cp1252",
            ZOE,
        ),
        ("Name\nZoë Ng\nZoë Ng\n", "utf-8", Student("Zoë Ng")),
        (
            "Email\nz@example.edu\na@example.edu\nz@example.edu\n",
            "utf-8",
            Student(email="z@example.edu"),
        ),
    ],
    ids=["moodle", "canvas", "brightspace", "blackboard", "spreadsheet", "namesakes", "repeated"],
)
def test_parse_roster_formats(tmp_path, text, encoding, expected):
    students = parse_text(tmp_path, text, encoding).students
    assert (students[0], len(students)) == (expected, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Height,Weight\n1,2\n", "expected at least one of"),
        ("Name,Username\nAl,x\nBo,X\n", "Username='x' occurs in different rows"),
        ("Name,Submitted\nAl,05/03/2027 10:00\n", "'05/03/2027 10:00'"),
        ("", "empty"),
    ],
)
def test_parse_roster_rejects_invalid_table(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        parse_text(tmp_path, text)


def test_write_roster_limits_moodle_worksheet_to_one_assignment(tmp_path):
    worksheet, gradebook = (
        parse_text(tmp_path, text) for text in (MOODLE_WORKSHEET, CANVAS_GRADEBOOK)
    )
    with pytest.raises(UsageError, match="--assignment"):
        write_roster(tmp_path, worksheet, None)
    write_roster(tmp_path, worksheet, "svdd")
    write_roster(tmp_path, gradebook, None)
    assert [read_roster(tmp_path, name) for name in ("svdd", "swarms")] == [worksheet, gradebook]


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        (Origin("K_Lee", "", "blackboard"), [0]),
        (Origin("lee", "", "blackboard"), []),
        (Origin("kim_lee", "", "blackboard"), []),
        (Origin("Kim Lee", "1-2", "brightspace"), [0, 1]),
        (Origin("Zoe\u0308 ONeil", "9", "moodle"), [2]),
        (Origin("oneilzoë", "9", "canvas"), [2]),
        (Origin("anonymous", "anon_1", "canvas"), []),
        (Origin("z"), [2]),
        (Origin("007"), [1]),
    ],
)
def test_find_candidates_matches_exactly(origin, expected):
    students = [
        Student("Lee, Kim", "k_lee"),
        Student("Kim Lee", "m_lee", student_number="007"),
        Student("Zoë O'Neil", email="z@example.edu"),
    ]
    assert find_candidates(origin, students) == expected


def test_find_candidates_prefers_platform_id_to_name():
    students = [Student("Lee, Kim", canvas_id="1"), Student("Lee, Kim", canvas_id="2")]
    assert find_candidates(Origin("leekim", "2", "canvas"), students) == [1]
    assert find_candidates(Origin("leekim", "3", "canvas"), students) == []


@pytest.mark.parametrize(
    "text",
    [
        "Full name\nAnn Lee\nAl Ray\n",
        "Name, Student ID\nAnn Lee, 1\nAl Ray, 2\n",
        "```\nName,ID\nAnn Lee,1\nAl Ray,2\n```\n",
    ],
)
def test_parse_roster_keeps_names_whole(tmp_path, text):
    assert [student.name for student in parse_text(tmp_path, text).students] == [
        "Ann Lee",
        "Al Ray",
    ]


@pytest.mark.parametrize(
    ("name", "expected"), [("Kim Lee", [0]), ("Participant", [0]), ("Team A", [])]
)
def test_find_candidates_rejects_moodle_group_id(name, expected):
    assert (
        find_candidates(Origin(name, "1", "moodle"), [Student("Kim Lee", moodle_id="1")])
        == expected
    )
