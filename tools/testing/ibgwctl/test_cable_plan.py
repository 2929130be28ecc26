# SPDX-License-Identifier: GPL-2.0-or-later
"""`ibgwctl cable`, on this machine, which has no module. Plans that name no source were written
for the test, and their figures are model-written."""

import itertools
import json
import re
import subprocess

import pytest

from ibgwlab import build, host

PARALLEL = "optic 400gbase-dr4 length 100 pair-loss 0.1 path"
DUPLEX = "optic 400gbase-fr4 length 100 pair-loss 0.1 path"


@pytest.fixture(scope="module", autouse=True)
def tools():
    build.tools()


def cable(words):
    return subprocess.run([host.CHECKOUT / "tools/ibgwctl/ibgwctl", "cable", *words.split()],
                          capture_output=True, text=True)


def check(plan):
    result = cable(f"check -j {plan}")
    assert result.stderr == ""
    report = json.loads(result.stdout)
    assert report["passes"] == (not report["problems"]) == (result.returncode == 0)
    assert result.returncode in (0, 1)
    return report


def problems(plan):
    return {found["check"]: found for found in check(plan)["problems"]}


@pytest.mark.parametrize("plan, total, left", [
    # Juniper's MX10003 hardware guide, "power margin". The first has 0.5 dB of mode loss.
    ("fibre om3 budget 13 length 2km attenuation 1 pairs 5 splices 2 splice-loss 0.5 margin 0.5",
     5.5, 7),
    ("fibre os2 budget 13 length 8km attenuation 0.5 pairs 7 margin 0", 7.5, 5.5),
    # 0.24 + 0.6, and 1 dB of margin, from 1.9.
    ("optic 100gbase-sr4 length 80m pair-loss 0.3", 0.84, 0.06),
    # 2.4 + 1 + 0.6, and 2 dB of margin, from 6.3.
    ("optic 100GBASE-LR4 fiber OS2 length 6km splices 4", 4, 0.3),
    # 0.3048 km at 3 dB/km, and a splice of 0.3, from 2.9.
    ("optic 10gbase-sr length 1000ft pairs 0 splices 1", 1.214, 0.685),
    ("optic 400gbase-dr4 length 500 attenuation 0.5dB/km pair-loss 0.25dB budget 4", 0.75, 1.25),
    # Exactly the budget, in tenths that binary fractions cannot hold.
    ("optic 100gbase-sr4 length 100 pairs 6 pair-loss 0.1", 0.9, 0),
    ("optic 100gbase-sr4 length 100 pairs 6 pair-loss 0.101", 0.906, -0.006),
])
def test_loss(plan, total, left):
    report = check(plan)
    assert (report["loss"]["total_db"], report["loss"]["left_db"]) == (total, left)
    assert report["passes"] == (left >= 0)


def test_each_fix_for_the_loss_is_just_enough():
    plan = {"optic": "400gbase-fr4", "length": 1500, "pairs": 3, "splices": 2}

    def passes(**changes):
        return check(" ".join(f"{key} {value}" for key, value in {**plan, **changes}.items())
                     .replace("_", "-"))["passes"]

    found = problems("optic 400gbase-fr4 length 1500 pairs 3 splices 2")["loss"]
    assert "0.4 dB over" in found["problem"]
    assert found["fixes"] == [
        "use connectors that lose at most 0.36 dB a pair", "reduce the mated pairs to 2",
        "shorten the link to 500 m", "use 400gbase-lr8 on os2",
        "use an optic with a budget of at least 4.4 dB"]
    for key, enough, too_little in [
            ("pair_loss", 0.36, 0.37), ("pairs", 2, 3), ("budget", 4.4, 4.39),
            ("length", 500, 501), ("optic", "400gbase-lr8", "400gbase-dr4")]:
        assert passes(**{key: enough}) and not passes(**{key: too_little})
    assert not passes(splices=0)
    assert "reduce the splices to 1" in problems(
        "optic 400gbase-fr4 length 2km splices 3")["loss"]["fixes"]


def test_spare_budget_does_not_extend_the_reach():
    assert problems("optic 100gbase-sr4 fibre om3 length 70 pairs 0") == {}
    found, = problems("optic 100gbase-sr4 fibre om3 length 71 pairs 0").values()
    assert found["check"] == "reach"
    assert found["fixes"] == ["shorten the link to 70 m", "use 100gbase-sr4 on om4"]
    assert problems("optic 100gbase-sr4 fibre om3 length 71 pairs 0 reach 75") == {}


def test_an_optic_on_the_wrong_fibre():
    report = check("optic 25gbase-sr fibre os2 length 50")
    assert report["loss"] is None
    assert report["problems"] == [{"check": "fibre", "problem": "25gbase-sr does not work on os2",
                                   "fixes": ["use om4 fibre", "use 25gbase-lr on os2"]}]


def test_every_listed_optic_is_checked_by_its_listed_figures():
    rows = json.loads(cable("show -j").stdout)
    assert len(rows) > 20
    for row in rows:
        report = check(f"optic {row['optic']} fibre {row['fibre']} length {row['reach_m']} "
                       "pairs 0 margin 0")
        assert report["passes"] and report["loss"]["budget_db"] == row["budget_db"]
        assert report["strands"]["lit"] == 2 * row["lanes"]


@pytest.mark.parametrize("plan, pairs, positions", [
    (f"{PARALLEL} mpo-b", 0, "1 12"),
    (f"{PARALLEL} mpo-a mpo-a mpo-b", 2, "1 1 1 1 1 12"),
    (f"{PARALLEL} mpo-b adapter-b mpo-b adapter-b mpo-b", 2, "1 12 1 12 1 12"),
    (f"{PARALLEL} mpo-b mpo-c mpo-c", 2, "1 12 12 11 11 12"),
    (f"{PARALLEL} mpo-a cassette-u duplex-ab cassette-u mpo-a", 4, "1 1 1B 1A 12 12"),
    ("optic 800gbase-dr8 length 5 path mpo-b", 0, "1 16"),
    (f"{DUPLEX} duplex-ab", 0, "1B 1A"),
    (f"{DUPLEX} duplex-ab duplex-ab duplex-ab", 2, "1B 1A 1B 1A 1B 1A"),
    (f"{DUPLEX} duplex-ab cassette-a mpo-a cassette-a duplex-aa", 4, "1B 1A 2 2 1A 1A"),
    (f"{DUPLEX} duplex-ab cassette-a mpo-a cassette-af duplex-ab", 4, "1B 1A 2 2 1B 1A"),
    (f"{DUPLEX} duplex-ab cassette-b mpo-b cassette-br duplex-ab", 4, "1B 1A 11 2 1B 1A"),
    (f"{DUPLEX} duplex-ab cassette-a mpo-c cassette-a duplex-ab", 4, "1B 1A 2 1 1B 1A"),
    (f"{DUPLEX} duplex-ab cassette-u mpo-b cassette-u duplex-ab", 4, "1B 1A 12 1 1B 1A"),
])
def test_the_standard_methods_keep_polarity(plan, pairs, positions):
    report = check(plan)
    assert report["passes"] and report["loss"]["pairs"] == pairs
    traces = report["polarity"]["traces"]
    assert all(trace["reaches"] == f"receiver {trace['transmitter']}" for trace in traces)
    assert {trace["from"] for trace in traces} == {"near", "far"}
    assert traces[0]["positions"] == positions.split()


@pytest.mark.parametrize("plan, reaches, fix", [
    (f"{PARALLEL} mpo-a mpo-a mpo-a", "transmitter 1", "part 5, mpo-a, with mpo-b"),
    (f"{PARALLEL} mpo-b mpo-b", "transmitter 1", "part 3, mpo-b, with mpo-a"),
    (f"{PARALLEL} mpo-b mpo-c mpo-a", "receiver 2", "part 5, mpo-a, with mpo-c"),
    (f"{PARALLEL} mpo-a mpo-c mpo-a", "transmitter 2", "part 3, mpo-c, with mpo-b"),
    (f"{DUPLEX} duplex-aa", "transmitter 1", "part 1, duplex-aa, with duplex-ab"),
    (f"{DUPLEX} duplex-ab cassette-a mpo-a cassette-a duplex-ab", "transmitter 1",
     "part 5, duplex-ab, with duplex-aa"),
    (f"{DUPLEX} duplex-ab cassette-b mpo-b cassette-b duplex-ab", "receiver 6",
     "part 2, cassette-b, with cassette-br"),
])
def test_wrong_polarity(plan, reaches, fix):
    report = check(plan)
    found, = report["problems"]
    assert report["polarity"]["traces"][0]["reaches"] == reaches
    assert found["problem"].endswith(f"transmitter 1 reaches {reaches}, not receiver 1")
    assert found["fixes"] == [f"replace {fix}"]


def test_one_good_lane_does_not_hide_the_others():
    found = problems(f"{PARALLEL} mpo-a cassette-a duplex-ab cassette-u mpo-a")["polarity"]
    assert "transmitter 2 reaches transmitter 1" in found["problem"]


def assert_the_fix_works(start, report):
    parts = report["polarity"]["parts"]
    fix, = report["problems"][0]["fixes"]
    for number, old, new in re.findall(r"part (\d+), (\S+), with ([-a-z]+)", fix):
        assert parts[int(number) - 1] == old
        parts[int(number) - 1] = new
    assert check(f"{start} {' '.join(parts)}")["passes"], fix


def test_a_parallel_link_needs_an_odd_number_of_type_b_and_an_even_number_of_type_c():
    cables, adapters = ["mpo-a", "mpo-b", "mpo-c"], ["adapter-a", "adapter-b"]
    for parts in itertools.product(cables, adapters, cables, adapters, cables):
        types = [part[-1] for part in parts]
        report = check(f"{PARALLEL} {' '.join(parts)}")
        assert report["passes"] == (types.count("b") % 2 == 1 and types.count("c") % 2 == 0)
        if not report["passes"]:
            assert_the_fix_works(PARALLEL, report)


def test_any_two_cassettes_and_a_trunk_get_a_fix_that_works():
    cassettes = [f"cassette-{kind}" for kind in ("a", "af", "b", "br", "u")]
    reports = [check(f"{DUPLEX} duplex-ab {near} mpo-{trunk} {far} duplex-ab")
               for near, trunk, far in itertools.product(cassettes, "abc", cassettes)]
    failed = [report for report in reports if not report["passes"]]
    assert len(reports) / 2 < len(failed) < len(reports)
    for report in failed:
        assert_the_fix_works(DUPLEX, report)


@pytest.mark.parametrize("plan, lit, needed", [
    ("optic 400gbase-fr4 links 7", 14, 14),
    ("optic 400gbase-fr4 links 7 base 12", 14, 24),
    ("optic 400gbase-fr4 links 10 spare 25", 20, 26),
    ("optic 400gbase-dr4 links 6", 48, 72),
    ("optic 400gbase-dr4 links 6 base 8", 48, 48),
    ("optic 400gbase-dr4 links 7 base 24", 56, 72),
    ("optic 800gbase-dr8 links 3", 48, 48),
    ("budget 9 fibre os2 lanes 2 links 100000 spare 1000", 400000, 4400004),
])
def test_strands(plan, lit, needed):
    strands = check(f"{plan} length 10 pairs 0")["strands"]
    assert (strands["lit"], strands["needed"], strands["available"]) == (lit, needed, None)


def test_each_fix_for_too_few_strands_works():
    plan = "optic 400gbase-dr4 length 10 pairs 0 spare 20"
    assert problems(f"{plan} links 5 strands 48")["strands"]["fixes"] == [
        "add 24 strands", "regroup the strands as base 8, which leaves none dark",
        "reduce the links to 3"]
    for enough, too_little in [("links 5 strands 72", "links 5 strands 71"),
                               ("links 5 strands 48 base 8", "links 5 strands 47 base 8"),
                               ("links 3 strands 48", "links 4 strands 48")]:
        assert not problems(f"{plan} {enough}") and problems(f"{plan} {too_little}")


def test_the_manuals_example_prints_what_the_manual_shows():
    page = (host.CHECKOUT / "Documentation/operating/cable.md").read_text()
    words, shown = re.search(r"\$ ibgwctl cable (.*?[^\\])\n(.*?)```", page, re.S).groups()
    result = cable(words.replace("\\", ""))
    assert (result.returncode, result.stdout) == (1, shown)


@pytest.mark.parametrize("plan, cause", [
    ("length 5", "needs an `optic`"),
    ("budget 3 length 5", "a `budget` and a `fibre`"),
    ("optic 10gbase-sr", "needs a `length`"),
    ("optic 11gbase-sr length 5", "no optic `11gbase-sr`"),
    ("optic 10gbase-sr length 5 fibre om9", "cannot be `om9`"),
    ("optic 10gbase-sr length 5 length 6", "given twice"),
    ("optic 10gbase-sr length 5 colour red", "did not expect `colour`"),
    *((f"optic 10gbase-sr length {bad}", "must be like") for bad in ("-5", "nan", "1e3", "5mi")),
    ("optic 10gbase-sr length " + "9" * 400, "out of range"),
    ("optic 10gbase-sr length 5 margin", "margin is missing"),
    ("optic 10gbase-sr length 5 links 0", "at least 1"),
    ("optic 10gbase-sr length 5 lanes 4", "`lanes` of 10gbase-sr is 1"),
    ("optic 40gbase-sr4 length 5 base 6", "at least 8"),
    (f"pairs 1 {PARALLEL} mpo-a mpo-a mpo-b", "the path alone has 2"),
    (PARALLEL, "a part is missing"),
    (f"{PARALLEL} mpo-d", "no part `mpo-d`"),
    (f"{PARALLEL} duplex-ab", "does not fit the near optic, which is MPO"),
    (f"{PARALLEL} mpo-a duplex-ab", "does not fit mpo-a"),
    (f"{PARALLEL} mpo-a cassette-a duplex-ab", "does not fit the far optic"),
    (f"{PARALLEL} mpo-a adapter-a", "a cable is missing between adapter-a and the far optic"),
    (f"{DUPLEX} cassette-a", "a cable is missing between the near optic and cassette-a"),
    (PARALLEL + " mpo-b" * 17, "at most 32 parts"),
], ids=lambda text: text[-40:])
def test_a_wrong_plan_is_explained(plan, cause):
    result = cable(f"check {plan}")
    assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr
