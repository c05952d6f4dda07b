"""One network in each writer's dialect, and the errors for malformed ones."""

import random

import pytest

import holtzen
from holtzen.frontend.bif import read_network
from holtzen.ir.errors import InputError, Source
from holtzen.ir.graph import Graph

BNLEARN = """network unknown {
}
variable wet {
  type discrete [ 2 ] { yes, no };
}
variable rain {
  type discrete [ 2 ] { yes, no };
}
variable hose {
  type discrete [ 3 ] { 0, <5, 12+ };
}
probability ( wet | rain, hose ) {
  (yes, 0) 0.7, 0.3;
  (no, 0) 0.1, 0.9;
  (yes, <5) 0.8, 0.2;
  (no, <5) 0.4, 0.6;
  (yes, 12+) 0.9, 1e-1;
  (no, 12+) 0.9, 0.1;
}
probability ( rain ) {
  table 0.2, 0.8;
}
probability ( hose ) {
  table 0.5, 0.3, 0.2;
}
"""
JAVABAYES = """// Bayesian network
network "Lawn {1}" { // 3 variables and 3 probability distributions
\tproperty "credal-set constant-density-bounded 1.1" ;
}
variable  "wet" { // 2 values
\ttype discrete[2] {  "yes"  "no" };
\tproperty "position = (218, 195); see http://example.org" ;
}
variable  "rain" { type discrete[2] {  "yes" /* } */ "no" }; }
variable  "hose" { type discrete[3] {  "0"  "(0, 5]"  "wide; open" }; }
probability (  "wet"  "rain" /* ) */ "hose" ) { // 3 variable(s) and 12 values
\ttable 0.7 0.8 0.9 0.1 0.4 0.9
\t      0.3 0.2 0.1 0.9 0.6 0.1 ;
}
probability (  "rain" ) { table 0.2 0.8 ; }
probability (  "hose" ) { table 0.5 0.3 0.2 ; }
"""
AGRUM = """network "lawn" {
   property software aGrUM, 5" of rain at http://example.org; }
variable wet? {
   type discrete[2] {yes, no};
}
variable rain?{ property position = (1, 2); type discrete[2] {yes, no}; }
variable hose { type discrete[3] {0, property, 2}; }
probability (rain?) { default 0.2 0.8; }
probability (hose){ default 0.5 0.3 0.2; }
probability (wet?|rain?, hose) {
   (yes, 0) 0.7 0.3;
   (yes, property) 0.8 0.2;
   default 0.9 0.1;
   (no, 0) 0.1 0.9;
   (no, property) 0.4 0.6;
}
"""
QUOTED_ROWS = BNLEARN.replace("<5", '"(0, 5]"').replace("12+", '"wide; {open}"')
WINDOWS = "\ufeff" + BNLEARN.replace("\n", "\r\n").replace("  ", "\t")
WHOLE_DEFAULT = JAVABAYES.replace("table", "default")


@pytest.mark.parametrize(
    "text", [BNLEARN, JAVABAYES, AGRUM, QUOTED_ROWS, WINDOWS, WHOLE_DEFAULT], ids=range(6)
)
def test_dialect(tmp_path, text):
    (tmp_path / "lawn.bif").write_bytes(text.encode())
    with_rain = 0.2 * (0.5 * 0.7 + 0.3 * 0.8 + 0.2 * 0.9)
    without = 0.8 * (0.5 * 0.1 + 0.3 * 0.4 + 0.2 * 0.9)
    result = holtzen.infer(tmp_path / "lawn.bif", "rain == 'yes'", given="wet == 'yes'")
    assert result.value == pytest.approx(with_rain / (with_rain + without))


def test_quoted_states_keep_their_punctuation():
    hose = read_network(Source("lawn.bif", QUOTED_ROWS), Graph())["hose"]
    assert hose.domain.values == ("0", "(0, 5]", "wide; {open}")


def test_names_become_distinct_identifiers():
    names = ["light-on", "light_on", "2nd", "class", '"dog out"', "été"]
    form = "variable {0} {{ type discrete [2] {{ a, b }}; }} probability ({0}) {{ table .5, .5; }}\n"
    nodes = read_network(Source("n.bif", "".join(map(form.format, names))), Graph())
    assert list(nodes) == ["light_on_", "light_on", "_2nd", "class_", "dog_out", "été"]


@pytest.mark.parametrize(
    ("old", "new", "place", "cause"),
    [
        ("network", "<BIF>", "1:1", "expected `network`"),
        ("variable rain", "variable heavy rain", "6:1", "variable NAME"),
        ("variable rain", 'variable "rain', "6:10", "not closed"),
        ("variable rain", "/* variable rain", "6:1", "not closed"),
        ("variable rain", "variable wet", "6:1", "two `variable` blocks"),
        ("12+ };\n}", "12+ };", "9:15", "not closed"),
        ("0.8;\n}", "0.8;", "20:22", "not closed"),
        ("[ 3 ]", "[ 4 ]", "10:19", "4 states are announced, but 3"),
        ("0, <5, 12+", "0, <5, <5", "10:19", "'<5' is listed twice"),
        ("discrete [ 3 ]", "continuous", "9:15", "type discrete"),
        ("rain, hose )", "rain, hoze )", "12:27", "'hoze' is not a declared"),
        ("( rain )", "( rain | wet )", "12:1", "cycle"),
        ("probability ( rain ) {\n  table 0.2, 0.8;\n}", "", "6:1", "no probability table"),
        ("(no, 0)", "(maybe, 0)", "14:3", "rain has no state 'maybe'"),
        ("(no, 0)", "(yes, 0)", "14:3", "twice"),
        ("(no, 0)", "(no)", "14:3", "1 states, for 2 parents"),
        ("(no, 0) 0.1, 0.9;", "", "13:3", r"wet given \(no, 0\) are missing"),
        ("0.1, 0.9;", "0.1, 0.8;", "14:3", "sum to 0.9"),
        ("0.1, 0.9;", "-0.1, 1.1;", "14:3", "negative"),
        ("0.1, 0.9;", "0,1, 0,9;", "14:3", "expected 2 probabilities, but found 4"),
        ("0.1, 0.9;", "0.1, O.9;", "14:3", "not 'O.9'"),
        ("0.2, 0.8;", "0.2, 0.8", "21:3", "expected `;`"),
        ("0.2, 0.8;", "0.2, 0.8; table 0.5, 0.5;", "21:19", "already has"),
    ],
)
def test_fault(old, new, place, cause):
    with pytest.raises(InputError, match=f"lawn.bif:{place}: .*{cause}") as caught:
        read_network(Source("lawn.bif", BNLEARN.replace(old, new)), Graph())
    assert caught.value.advice


def mutated(text, generator):
    start, source = generator.randrange(len(text)), generator.randrange(len(text))
    insert = generator.choice(["", text[source : source + 8], *'{}()[];,|"/*-=!\n 0é', "//", "/*", "inf"])
    return text[:start] + insert + text[start + generator.choice([0, 1, 1, 3, 12]) :]


@pytest.mark.filterwarnings("error")
def test_a_damaged_network_is_read_or_refused_at_a_place():
    generator = random.Random(0)
    for text in [BNLEARN, JAVABAYES, AGRUM] * 500:
        try:
            read_network(Source("lawn.bif", mutated(text, generator)), Graph())
        except InputError as error:
            assert error.span and error.advice
