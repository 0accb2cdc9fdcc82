"""Choices, the two engines, coverage and the search corpus. The toy system and its faults are planted."""

import json
import signal
import subprocess
from collections import Counter
from dataclasses import replace
from random import Random

import pytest
from hypothesis import strategies as st
from hypothesis.control import BuildContext
from hypothesis.internal.conjecture.data import ConjectureData

from fencepost.fuzz import targets
from fencepost.fuzz.observation import Build, Outcome, Request
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.search import draws, libfuzzer, search_corpus
from fencepost.fuzz.search.choices import ChoiceSource, Mutant, Origin, Replay, Seed, Swarm, fresh
from fencepost.fuzz.search.coverage import error_classes
from fencepost.fuzz.search.engine import Search
from fencepost.fuzz.search.lowering import lower
from fencepost.fuzz.search.mutation import change_choices, change_parts
from fencepost.fuzz.search.promises import Lesson, Promises
from fencepost.fuzz.triage.shrinking import failures
from fencepost.strategies.chooser import chosen
from fencepost.strategies.onnx import graph_cases
from helpers import PATIENCE, PATIENT, PLANTED, TOY, fencepost, planted, sample

guided = pytest.mark.skipif(bool(libfuzzer.missing()), reason=str(libfuzzer.missing()))
DIGITS = chosen(lambda choose: [choose.integer(0, 15) for _ in range(8)])
ANY = st.tuples(
    st.integers(),
    st.integers(max_value=-3),
    st.floats(-2, 5, exclude_max=True),
    st.floats(),
    st.text("ab", min_size=1),
    st.binary(max_size=3),
    st.lists(st.booleans(), max_size=4),
    DIGITS,
)


@pytest.mark.parametrize("strategy", [graph_cases(), ANY])
def test_choices_draw_their_case_again_also_through_hypothesis_alone(strategy):
    fast, public = draws.Drawer(strategy), draws.Drawer(st.tuples(strategy).map(lambda each: each[0]))
    public.direct = False
    for seed in range(10):
        case = fast.draw(source := Swarm(Random(seed)))
        assert (
            repr(fast.draw(Replay(source.seed.values))) == repr(case) == repr(public.draw(Replay(source.seed.values)))
        )
        assert fast.draw(Replay(source.seed.values[:-1])) is None


def test_other_packages_strategies_keep_their_bounds():
    drawn = sample(ANY, 300)
    assert all(b <= -3 and -2 <= c < 5 and set(e) <= {"a", "b"} and e and len(f) <= 3 for _, b, c, _, e, f, *_ in drawn)
    assert all(len({repr(each[at]) for each in drawn}) > 10 for at in range(8))


def test_other_packages_strategies_reach_their_boundaries():
    assert {"0.0", "-0.0", "inf", "-inf", "nan"} <= set(map(repr, sample(st.floats(), 2000)))
    narrow = sample(st.floats(0.0, 3.0), 500)
    assert {0.0, 3.0} <= set(narrow) and "-0.0" not in map(repr, narrow) and len(set(narrow)) > 100
    assert any(text and text.isascii() for text in sample(st.text(max_size=2), 200))


@pytest.mark.parametrize(
    ("strategy", "measure"),
    [
        (st.integers(), lambda number: abs(number).bit_length() // 16),
        (st.integers(0, 2**64 - 1), lambda number: number.bit_length() // 16),
        (st.floats(), lambda number: (number != number, abs(number) < 1, abs(number) > 1e100)),
        (st.text(), lambda text: (text.isascii(), len(text) > 5)),
        (st.lists(st.integers()), lambda items: min(len(items) // 4, 3)),
    ],
)
def test_other_packages_strategies_keep_their_distribution(strategy, measure):
    """Against Hypothesis's own back end. `@given` also copies spans of earlier cases, as our mutants do."""
    rng, own = Random(0), []
    for _ in range(1500):
        with BuildContext(ConjectureData(random=rng), wrapped_test=measure) as context:
            own.append(context.data.draw(strategy))
    theirs, ours = (Counter(map(measure, values)) for values in (own, sample(strategy, len(own))))
    assert sum(abs(theirs[key] - ours[key]) for key in theirs | ours) / 2 < 0.06 * len(own)


def test_other_packages_wide_values_are_often_equal():
    wide = st.integers(2**40, 2**63)
    assert 30 < sum(a == b for a, b in sample(st.tuples(wide, wide), 500)) < 250


@pytest.mark.parametrize("around", [st.lists, st.tuples, lambda inner: inner.map(lambda number: [number])])
def test_a_filter_may_reject_inside_another_strategy(around):
    drawer = draws.Drawer(around(st.integers(0, 100).filter(lambda number: number % 4 == 1)))
    drawn = [drawer.draw(ChoiceSource(Random(seed))) for seed in range(100)]
    assert None in drawn and {number % 4 for numbers in drawn for number in numbers or ()} == {1}


def test_a_strategy_that_never_draws_is_refused():
    with pytest.raises(ValueError, match="rejects every draw"):
        sample(st.booleans().filter(lambda _: False), 1)


def test_hypothesis_shrinks_from_choices():
    seen = []

    def fails(digits):
        seen.extend([digits] * (digits[2] > 6))
        return digits[2] > 6

    draws.shrink(DIGITS, [9] * 8, fails)
    assert seen[0] == [9] * 8 and seen[-1] == [0, 0, 7, 0, 0, 0, 0, 0]


def rows(choose):
    def row():
        with choose.part("row"):
            return tuple(choose.integer(0, 10**6) for _ in range(choose.integer(1, 6)))

    return [row() for _ in range(3)], choose.integer(0, 10**6)


def mutants(strategy, mutate):
    drawer = draws.Drawer(strategy)
    parent = drawer.draw(source := ChoiceSource(Random(1)))
    children = []
    for rng in map(Random, range(300)):
        mutate(rng, choices := source.whole.copy())
        children.append(drawer.draw(Mutant(choices, rng, None, Origin.NEAR_MUTANT)))
    return parent, children


def test_a_change_of_length_in_one_part_leaves_the_others_as_they_were():
    (parent, last), children = mutants(chosen(rows), change_choices)
    resized = [(child, end) for child, end in children if len(child[0]) != len(parent[0])]
    assert sum(child[1:] == parent[1:] and end == last for child, end in resized) > 5


def test_a_part_is_redrawn_dropped_repeated_or_taken_from_a_donor():
    donor, _ = draws.Drawer(chosen(rows)).draw(source := ChoiceSource(Random(2)))
    ((a, b, c), last), children = mutants(chosen(rows), lambda rng, whole: change_parts(rng, whole, [source.whole]))
    assert {end for _, end in children} == {last}
    children = [child for child, _ in children]
    assert [a, donor[0], c] in children and [a, a, b] in children
    assert any(child[:2] == [b, c] for child in children)
    assert any(child[::2] == [a, c] and child[1] not in (b, *donor) for child in children)


def test_hypothesis_s_spans_are_parts():
    lists = st.lists(st.integers(0, 10**6), min_size=2)
    parent, children = mutants(st.tuples(lists, lists), lambda rng, whole: change_parts(rng, whole, [whole]))
    assert sum(len(child[0]) != len(parent[0]) and child[1] == parent[1] for child in children) > 5


def test_lowering_drops_the_parts_before_the_one_that_fails():
    def generate(choose):
        def number():
            with choose.part("number"):
                return choose.integer(0, 99)

        return [number() for _ in range(choose.integer(0, 8))]

    failing = []
    lower(chosen(generate), [8, 1, 2, 3, 4, 5, 6, 77, 8], lambda numbers: 77 in numbers and not failing.append(numbers))
    assert failing[-1] == [77]


def test_a_trait_gets_time_by_what_it_yields_for_its_time():
    drawer = draws.Drawer(chosen(lambda choose: choose.steered("operator", ["rich", "plain", "slow", "barren"])))
    gains = {"rich": 0.3, "plain": 0.1, "slow": 0.1, "barren": 0}
    promises, rng, drawn = Promises(), Random(0), Counter()
    for _ in range(5000):
        name = drawer.draw(source := fresh(rng, promises.by_trait))
        promises.learn([Lesson(source.traits, rng.random() < gains[name], 3 if name == "slow" else 1)])
        drawn[name] += 1
    assert drawn["rich"] > 2 * drawn["plain"] > 3 * drawn["slow"] and 100 < drawn["barren"] < drawn["plain"]


def test_an_error_is_new_by_its_words_and_its_operator():
    def classes(operator, message):
        refused = Outcome("refused", message=message)
        return error_classes([("operator", operator)], (Build(refused, (refused,)),))

    assert classes("Pad", "pad.cc:12 axis 3 is too large") == classes("Pad", "pad.cc:12 axis -7 is too large")
    assert classes("Pad", "axis 3 is too large") != classes("Pad", "rank 3 is too large")
    assert classes("Pad", "axis 3 is too large") != classes("Tile", "axis 3 is too large")


def test_a_swarm_brings_rare_combinations():
    def alike(kind):
        return sum(len(set(draws.Drawer(DIGITS).draw(kind(Random(seed))))) <= 2 for seed in range(500))

    assert alike(ChoiceSource) == 0 and alike(Swarm) > 20


@guided
def test_guidance_reaches_a_planted_condition_eight_choices_deep():
    def depth(guide):
        search, rng, best = Search(DIGITS, guide), Random(0), 0
        for _ in range(40_000):
            digits = search.drawer.draw(source := search.next_source(rng))
            reached = next((at for at, each in enumerate(digits) if each != 2 * at + 1), 8)
            search.credit(source.origin, reached > best, 1.0)
            if guide and reached > best:
                guide.keep(source.values, 1)
            if (best := max(best, reached)) == 8:
                break
        return best

    guide = libfuzzer.LibFuzzer(1)
    try:
        assert depth(None) < 6 and depth(guide) == 8
    finally:
        guide.close()


@guided
@pytest.mark.parametrize(("name", "python"), [("ort-graphs", False), ("triton-kernels", True), ("iree-alloc", False)])
@pytest.mark.slow
def test_code_is_reported_once_and_the_verdicts_stay(name, python):
    target = targets.every()[name]
    with (
        Worker(target.system, Environment(timeout=PATIENCE, coverage=True)) as covered,
        Worker(target.system, Environment(timeout=PATIENCE)) as plain,
    ):

        def news(case):
            seen = [[x.result for x in target.judge(case, w.observe(target.render(case)))] for w in (covered, plain)]
            assert seen[0] == seen[1] and not plain.blocks
            counts = sum(map(len, covered.blocks)), sum(map(len, covered.branches))
            covered.blocks, covered.branches = [], []
            return counts

        first, second = sample(target.strategy(covered.facts, {}), 2)
        blocks, branches = news(first)
        assert blocks > 2000 and (branches > 100) == python
        covered.refresh()  # A new child must not report what an earlier one did.
        again = news(first)
        assert again[0] < blocks / 50 and again[1] == 0
        assert news(second)[0] > again[0]


@guided
def test_a_trap_that_is_not_ours_still_kills(tmp_path):
    if subprocess.run(["sh", "-c", "command -v cc"], capture_output=True).returncode:
        pytest.skip("no C compiler")
    (tmp_path / "a.c").write_text(
        '#include <signal.h>\nint f(int x) { struct sigaction a = {0}; sigaction(SIGTRAP, &a, 0); sigfillset(&a.sa_mask); sigprocmask(SIG_SETMASK, &a.sa_mask, 0); if (x) __asm__("int3"); return 7; }'
    )
    subprocess.run(["cc", "-shared", "-fPIC", "-o", tmp_path / "libtrap.so", tmp_path / "a.c"], check=True)
    (tmp_path / "trap.py").write_text(
        f"import ctypes\nf = ctypes.CDLL({str(tmp_path / 'libtrap.so')!r}).f\n"
        "describe = lambda: {'release': '1'}\nload = lambda program, build: lambda x: f(x)\n"
    )
    system = replace(targets.every()["ort-ops"].system, adapter=tmp_path / "trap.py", library="libtrap")
    with Worker(system, Environment(timeout=PATIENCE, coverage=True), say=(notes := []).append) as worker:
        assert worker.observe(Request(None, [0]))[0].runs[0].value == 7
        assert sum(map(len, worker.blocks)) >= 2  # Although the library replaced the handler, and blocked the signal.
        runs = worker.observe(Request(None, [0, 1, 0]))[0].runs
        assert [(each.value, each.exit_code) for each in runs] == [(7, None), (None, -signal.SIGTRAP), (7, None)]
        assert "died of a trap" in notes[-1]


@guided
@pytest.mark.slow
def test_where_native_coverage_is_not_possible_the_run_goes_on(tmp_path):
    (tmp_path / "cache").write_text("a file, where the scan's folder should be")
    ran = fencepost(
        tmp_path, "run", "ort-graphs", "--engine=atheris", "--cases=20", "--no-corpus", env={"FENCEPOST_CACHE": "cache"}
    )
    assert "native coverage of ONNX Runtime is off" in ran.out and ran.status in (0, 1)
    assert (ran.json["targets"][0]["cases"], ran.json["targets"][0]["blocks"]) == (20, 0)


@guided
@pytest.mark.parametrize("target", [["toy"], ["ort-split", *planted("wrong-element")]])
@pytest.mark.slow
def test_the_guided_engine_saves_a_shrunk_finding_and_goes_on(tmp_path, target):
    ran = fencepost(
        tmp_path,
        "run",
        *target,
        "--engine=atheris",
        "--cases=150",
        "--jobs=1",
        "--seed=1",
        "--no-corpus",
        env=TOY | {"TOY_FAULT": "1"},
    )
    assert ran.status == 1 and ran.json["targets"][0]["cases"] == 150
    assert "wrong-result" in {each["kind"] for each in ran.findings.values()}
    assert target != ["toy"] or ran.record("toy-halve-wrong-result")["case"] == 100


@guided
@pytest.mark.slow
def test_a_failing_case_stays_out_of_the_search_corpus(tmp_path):
    flags = ("--engine=atheris", "--cases=200", "--jobs=1", "--seed=1", *planted("wrong-element"))
    ran = fencepost(tmp_path, "run", "ort-split", *flags)
    assert ran.json["targets"][0]["verdicts"]["finding"]
    seeds = search_corpus.read(tmp_path / "crashes" / ".search", "ort-split")
    target = targets.every()["ort-split"]
    fault = {"PYTHONPATH": str(PLANTED / "faulty_ort"), "PLANTED_FAULT": "wrong-element"}
    with Worker(target.system, Environment(variables=fault, timeout=PATIENCE)) as worker:
        drawer = draws.Drawer(target.strategy(worker.facts, {}))
        kept = [drawer.draw(Replay(seed.values)) for seed in seeds]
        assert len(kept) > 5 and not any(failures(target, worker, case) for case in kept)


@pytest.mark.slow
def test_without_atheris_only_the_default_engine_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['atheris'] = None")
    hidden = {"PYTHONPATH": str(tmp_path)}
    refused = fencepost(tmp_path, "run", "ort-graphs", "--engine=atheris", "--cases=1", env=hidden)
    assert refused.status == 2 and "Atheris" in refused.err
    ran = fencepost(tmp_path, "run", "triton-kernels", "--time=0.1s", "--no-coverage", "--no-corpus", env=hidden)
    assert "the search is unguided: Atheris" in ran.out and ran.json["targets"][0]["engine"] == "hypothesis"


@guided
@pytest.mark.slow
def test_the_next_run_starts_from_the_search_corpus(tmp_path):
    def run(seed, cases):
        options = ["--engine=atheris", "--jobs=1", "--search=search", f"--seed={seed}", f"--cases={cases}"]
        return fencepost(tmp_path, "run", "ort-split", *options, *PATIENT)

    run(1, 600)
    first = search_corpus.read(tmp_path / "search", "ort-split")
    assert 10 < len(first) < 300
    stale = [Seed((10**6,), 0), Seed(first[-1].values, 1)]
    search_corpus.update(tmp_path / "search", "ort-split", stale)
    assert "dropped 2 cases of the search corpus" in run(2, 100).out
    second = search_corpus.read(tmp_path / "search", "ort-split")
    assert not set(stale) & set(second) and len(set(first) & set(second)) > 10


@pytest.mark.parametrize("text", ["{", json.dumps({"format": 99, "seeds": []}), json.dumps({"format": 1, "seeds": 3})])
def test_an_unreadable_search_corpus_is_dropped_with_a_note(tmp_path, text):
    (tmp_path / "t.json").write_text(text)
    notes = []
    assert search_corpus.read(tmp_path, "t", notes.append) == [] and "starts afresh" in notes[0]


def test_the_search_corpus_merges_runs_and_stays_small(tmp_path):
    seeds = [Seed((number,), 0) for number in range(search_corpus.MOST_SEEDS + 3)]
    search_corpus.update(tmp_path, "t", seeds[:10])
    search_corpus.update(tmp_path, "t", seeds[10:], dropped=[seeds[5]])
    assert search_corpus.read(tmp_path, "t") == seeds[2:5] + seeds[6:]
