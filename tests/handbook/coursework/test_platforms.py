import pytest

from thesis_ml.handbook.coursework.platforms import Origin, parse_names, parse_timestamp

ATTEMPT = "attempt_2027-01-02-10-11-12"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Participant_8_assignsubmission_file", Origin("Participant", "8", "moodle")),
        ("Al_8_assignsubmission_file_Bo_9_assignsubmission_.ipynb", Origin("Al", "8", "moodle")),
        ("de_la_cruz_12_34_a_5_6_.ipynb", Origin("de_la_cruz", "12", "canvas", "", False, "34")),
        ("lee_LATE_12_34_a.ipynb", Origin("lee", "12", "canvas", "", True, "34")),
        ("lee_12_text.html", Origin("lee", "12", "canvas")),
        ("anon_x7Qp2_34_a.ipynb", Origin("anonymous", "anon_x7Qp2", "canvas", "", False, "34")),
        ("LATE_anon_12345_34_a.zip", Origin("anonymous", "anon_12345", "canvas", "", True, "34")),
        (
            f"HW_al_{ATTEMPT}_bo_{ATTEMPT}.ipynb",
            Origin("al", "", "blackboard", "2027-01-02T10:11:12"),
        ),
        (
            "51-900 - Al Ray-Li - Mar 5, 2027 1205 AM",
            Origin("Al Ray-Li", "51-900", "brightspace", "2027-03-05T00:05:00"),
        ),
        ("51-900 - Al - 5 mars 2027 0905 - a.ipynb", Origin("Al", "51-900", "brightspace")),
        ("svdd_2027_03_ann.ipynb", None),
    ],
)
def test_parse_names_single_name(name, expected):
    assert parse_names([name], {}).get(name) == expected


@pytest.mark.parametrize(
    ("stems", "expected", "is_ambiguous"),
    [
        (["Week 1_k_lee", "Week 1_m_lee"], ["k_lee", "m_lee"], False),
        (["Week 1_k_lee", "Week 1_lee"], ["k_lee", "lee"], False),
        (["Week 1_k_lee"], ["k_lee"], True),
        (["HW_1_204", "HW_1_205"], ["1_204", "1_205"], True),
    ],
)
def test_parse_names_separates_blackboard_usernames(stems, expected, is_ambiguous):
    origins = parse_names([f"{stem}_{ATTEMPT}_a.ipynb" for stem in stems], {}).values()
    assert [origin.student for origin in origins] == expected
    assert {bool(origin.warning) for origin in origins} == {is_ambiguous}


def test_parse_names_rejects_repeated_canvas_attachment_id():
    assert parse_names(["hw_1_2_ann.ipynb", "hw_1_2_bob.ipynb"], {}) == {}


def test_parse_names_prefers_most_frequent_platform():
    names = ["bo_1_2_Al_7_assignsubmission_file_.ipynb", "al_3_4_a.ipynb"]
    assert parse_names(names, {})[names[0]].person == ("bo", "1")


@pytest.mark.parametrize(
    "text",
    [
        "Friday, 5 March 2027, 9:05 PM",
        "2027-03-05T21:05:00",
        "5 March 2027 2105",
        "2027-03-05 21:05",
    ],
)
def test_parse_timestamp_formats(text):
    assert parse_timestamp(text) == "2027-03-05T21:05:00"


@pytest.mark.parametrize("text", ["05/03/2027 21:05", "5 March 2027", "-"])
def test_parse_timestamp_rejects_ambiguous_text(text):
    assert parse_timestamp(text) == ""
