"""A question about a state that a variable does not have is an error, and any variable can be asked about."""

import pytest

import holtzen

FORM = "variable {0} {{ type discrete [3] {{ {1} }}; }} probability ({0}) {{ table .5, .3, .2; }}\n"
NAMES = ["light-on", "light_on", "2nd", "class", "dog out", "smoker?", "été?", "or", "7"]
NETWORK = "".join(FORM.format(f'"{name}"', f"s{at}, b, c") for at, name in enumerate(NAMES))
NETWORK += FORM.format("Alarm", "True, False, None") + FORM.format("Age", "1_1, <5, 11")
MODEL = """
sky = categorical({"sun": 0.5, "rain": 0.5})
days = [sky, categorical({"sun": 0.25, "fog": 0.75})]
maybe = sky if flip(0.5) else None
n = unif(0, 1)
grade = "fail" if n < 0 else "pass"
"""


@pytest.fixture
def network(tmp_path):
    (tmp_path / "n.bif").write_text(NETWORK, encoding="utf-8")
    return tmp_path / "n.bif"


@pytest.mark.parametrize(
    ("query", "value"),
    [
        *((f"`{name}` == 's{at}'", 0.5) for at, name in enumerate(NAMES)),
        *((f"{name} == 's{at}'", 0.5) for at, name in enumerate(NAMES[:7])),
        ("été? == 'b' and light-on in ('s0', 'c') or dog out == 'c'", 1 - 0.79 * 0.8),
        ("light_on_ == 's0' and _2nd != 'b'", 0.35),
        ("Alarm == 'None'", 0.2),
        ("Age == '1_1' or Age == '<5'", 0.8),
    ],
)
def test_names_and_states_as_the_file_spells_them(network, query, value):
    assert holtzen.infer(network, query).value == pytest.approx(value)


@pytest.mark.parametrize(
    "query",
    [
        *["Alarm == True", "Alarm is True", "Alarm != 'true'", "Alarm in ('True', 'Flase')", "None == Alarm"],
        *["Alarm not in {'x'}", "(Age, Alarm) == ('<5', 'no')", "not Alarm", "Alarm and Age == '11'"],
    ],
)
def test_a_network_lists_the_states(network, query):
    for question in ({"given": query}, {}):
        with pytest.raises(holtzen.InputError, match="Its states are 'True', 'False', 'None'"):
            holtzen.infer(network, "Age" if question else query, **question)


def test_a_state_is_no_condition(network):
    with pytest.raises(holtzen.InputError, match="Write Alarm == 'True'"):
        holtzen.infer(network, "Age", given="Alarm")


@pytest.mark.parametrize(
    ("query", "words"),
    [
        (
            "sky == 'suny'",
            "<query>:1:8: sky has no state 'suny'(?s:.*)Did you mean 'sun'. Its states are 'sun', 'rain'",
        ),
        ("E[sky != 'fog']", "no state 'fog'"),
        ("days[-1] in ['sun', 'rain']", "Its states are 'sun', 'fog'"),
        ("maybe == 'fog'", "no state 'fog'"),
        ("grade == 'Pass'", "no state 'Pass'"),
        ("n == '1'", "It is a number"),
    ],
)
def test_a_python_model_lists_the_states(query, words):
    with pytest.raises(holtzen.InputError, match=words):
        holtzen.infer(MODEL, query)


@pytest.mark.parametrize(
    ("query", "value"),
    [
        ("grade == 'fail'", 0),
        ("n == 2", 0),
        ("maybe == None", 0.5),
        ("not maybe", 0.5),
        ("sky is None", 0),
        ("any(sky == 'fog' for sky in days)", 0.75),
        ("'fog' in days", 0.75),
        ("sky[0] == 's'", 0.5),
        ("(maybe or sky) == 'sun'", 0.5),
    ],
)
def test_sound_questions_are_answered(query, value):
    assert holtzen.infer(MODEL, query).value == pytest.approx(value)
