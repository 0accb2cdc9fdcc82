"""One finding for each defect, on the planted toy system with planted clues."""

import signal
import sys
from dataclasses import replace

import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.clues import Clues, template_of
from fencepost.fuzz.findings import finding
from fencepost.fuzz.findings.corpus import Entry
from fencepost.fuzz.findings.finding import Releases
from fencepost.fuzz.findings.store import Store
from fencepost.fuzz.identity import signature_of
from fencepost.fuzz.observation import Outcome
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.triage.classifier import Classifier
from fencepost.fuzz.triage.describing import Failing
from fencepost.fuzz.triage.harness_errors import HarnessErrors
from fencepost.fuzz.triage.pipeline import Pipeline
from fencepost.fuzz.triage.recognition import recogniser_of
from fencepost.fuzz.triage.shrinking import failures
from helpers import PATIENCE, TOY

sys.path.append(TOY["PYTHONPATH"])
from toy_target import Halving

sys.path.remove(TOY["PYTHONPATH"])

SYSTEM = replace(Halving.system, security_contact="its vendor")
FOLD = "toy-halve-fold-wrong-result"
STACK = "libc.so.6(+0x3c050)[0x7f00]\n/opt/libtoy.so(+0x{:x})[0x7f01]\n/opt/libtoy.so(run+0x10)[0x7f02]\n"


class Planted(Halving):
    """The pass `fold` is wrong from 100 up, and `fuse` from 200 up. `changes` makes any failure another."""

    system = SYSTEM
    signs_early = True

    def __init__(self, changes=lambda case: {}):
        self.changes = changes
        self.simplified = []

    def judge(self, case, observation):
        (verdict,) = super().judge(case, observation)
        if verdict.failure:
            verdict = replace(verdict, failure=replace(verdict.failure, detail=str(case // 100), **self.changes(case)))
        return [verdict]

    def simplify(self, case, failure):
        self.simplified.append(case)
        return [case - 10, case - 1]

    def clues(self, case, failure, probe):
        guilty = "fold" if case < 200 else "fuse"
        return Clues(failure.subject, guilty, failure.rule or "", formerly=f"toy-first-{guilty}")

    def reproducer(self, case, what):
        return {"repro.py": b"raise SystemExit(1)"}


def death(number, offset=None):
    log = "" if offset is None else STACK.format(offset)
    return {"kind": "crash", "outcome": Outcome("died", exit_code=-number, log=log)}


def entry(**changes):
    fields = {"id": FOLD, "target": Halving.name, "kind": "wrong-result", "subject": ["halve"], "cause": "c"}
    return Entry(**fields | {"fails": ["1.0"], "case": 100} | changes)


@pytest.fixture(scope="module")
def worker():
    with Worker(SYSTEM, Environment(variables=TOY | {"TOY_FAULT": "1"}, timeout=PATIENCE)) as started:
        yield started


@pytest.fixture
def night(tmp_path, worker, monkeypatch):
    """One run into the same folder, with these failing cases and stored ones. It returns what was announced."""

    def run(target, cases, entries=(), replayed=(), **settings):
        monkeypatch.setitem(targets.every(), Halving.name, target)
        announced = []
        store = Store(tmp_path)
        classifier = Classifier(entries, **settings)
        recogniser = recogniser_of(classifier.catalogue, store, {})
        errors = HarnessErrors(tmp_path, pytest.fail)
        pipeline = Pipeline(store, classifier, errors, announced.append, recogniser=recogniser)
        for stored in replayed:
            pipeline.from_stored(Failing(target, worker, stored.case, failures(target, worker, stored.case)[0]), stored)
        for case in cases:
            pipeline.from_search(Failing(target, worker, case, failures(target, worker, case)[0]))
        return announced

    return run


def statuses(announced):
    return [(found.id, found.status) for found in announced]


def test_a_template_has_no_names_numbers_or_paths():
    messages = [
        f"Node ({name}) input '{name}' of /a/{name}.cc has rank {rank}!" for name, rank in (("up", 1), ("b", 7))
    ]
    assert {template_of(message) for message in messages} == {"node input of has rank"}


def test_a_pass_s_own_error_names_the_defect_whatever_led_to_it():
    clues = [Clues((op, "Div"), "Fusion", template="lost input") for op in ("Add", "Cast")]
    assert {signature_of("s", each, "rejected-valid").id for each in clues} == {"s-fusion-lost-input"}
    silent = [Clues(("Div",), "Fusion", features=features) for features in ((), ("integer",))]
    assert len({signature_of("s", each, "wrong-result").id for each in silent}) == 2


def test_a_known_defect_is_recognised_before_shrinking_and_another_is_not(night):
    target = Planted()
    announced = night(target, [150, 250], [entry()], [entry()])
    assert statuses(announced) == [(FOLD, "known"), ("toy-halve-fuse-wrong-result", "new")]
    assert 150 not in target.simplified and 250 in target.simplified
    assert [trigger.case for trigger in finding.load(announced[0].path).triggers] == [150]


def test_a_worse_symptom_of_a_known_defect_is_shrunk_kept_and_news(night):
    target = Planted(lambda case: {"rule": "odd", "kind": "out-of-bounds" if case > 120 else "accepted-invalid"})
    known = entry(id="toy-halve-fold-odd", kind="accepted-invalid")
    mild, worse = night(target, [150], [known], [known])
    assert (mild.status, mild.private, mild.severity) == ("known", False, "low")
    assert (worse.id, worse.status, worse.private, worse.severity) == (mild.id, "new", True, "critical")
    assert finding.load(worse.path).case == 121


def test_a_known_wrong_result_that_now_crashes_has_regressed(night):
    (found,) = night(Planted(lambda case: death(signal.SIGSEGV)), [], [entry()], [entry()])
    assert (found.id, found.kind, found.status) == (FOLD, "crash", "regressed")


def test_a_fixed_trigger_that_fails_again_is_not_hidden_by_one_that_always_has(night):
    entries = [entry(), entry(case=110, fails=["0.8"], passes=["0.9"])]
    assert statuses(night(Planted(), [], entries, entries)) == [(FOLD, "known"), (FOLD, "regressed")]


@pytest.mark.parametrize(
    ("changes", "defects"),
    [
        (lambda case: death(signal.SIGSEGV, 1), 1),
        (lambda case: death(signal.SIGSEGV, case // 100), 2),
        (lambda case: death(signal.SIGSEGV), 2),
        (lambda case: death(signal.SIGSEGV, 1) | {"rule": f"rule{case // 100}"}, 2),
    ],
)
def test_deaths_at_one_site_are_one_defect_unless_they_break_different_rules(night, changes, defects):
    assert len({found.id for found in night(Planted(changes), [150, 250])}) == defects


@pytest.mark.parametrize("replayed", [False, True])
def test_a_death_with_no_other_clue_is_known_only_at_the_known_site(night, replayed):
    target = Planted(lambda case: death(signal.SIGSEGV, case // 150))
    target.simplify = lambda case, failure: []
    known = entry(id="toy-halve-fold-crash", kind="crash", clues=Clues(("halve",), "fold"))
    found = {each.id: each.status for each in night(target, [160, 120, 170], [known], [known] * replayed)}
    assert found.pop(known.id) == "known" and list(found.values()) == ["new"]
    (elsewhere,) = found
    accepted = entry(id="toy-accepted", kind="crash", clues=known.clues, case=165)
    assert statuses(night(target, [170], [known, accepted])) == [(accepted.id, "known")]
    assert elsewhere.startswith(f"{known.id}-at-")


def test_the_corpus_s_severity_counts_in_a_folder_that_was_kept(night):
    for severity in ("high", "low", "critical"):
        (found,) = night(Planted(), [150], [entry(severity=severity)])
        assert found.severity == finding.load(found.path).severity == severity


def test_an_entry_that_the_first_release_named_explains_its_own_defect_and_no_other(night):
    old = entry(id="toy-old-name", case=170)
    assert statuses(night(Planted(), [150, 250], [old])) == [(old.id, "known"), ("toy-halve-fuse-wrong-result", "new")]


def test_clues_that_spell_another_defect_s_earlier_id_are_not_that_defect(night):
    fuse = "toy-halve-fuse-wrong-result"
    known = entry(aliases=[fuse], clues=Clues(("halve",), "fold"))
    assert statuses(night(Planted(), [250], [known])) == [(f"{fuse}-other", "new")]
    twin = entry(case=200, aliases=[fuse], clues=Clues(("halve",), "fuse"))
    assert statuses(night(Planted(), [250], [known, twin])) == [(FOLD, "known")]


def test_a_target_with_no_clues_keeps_its_signature(night):
    class Plain(Planted):
        def clues(self, case, failure, probe):
            return None

    assert statuses(night(Plain(), [150], [entry(id="toy-old-name")])) == [("toy-halve-wrong-result", "new")]


def test_an_earlier_finding_keeps_its_folder_and_stays_news(night, tmp_path):
    (first,) = night(Planted(), [], replayed=[entry(id="toy-old-name")])
    for cases, replayed in (([150], []), ([], [finding.load(first.path)])):
        assert statuses(night(Planted(), cases, replayed=replayed)) == [("toy-old-name", "new")]
    assert Store(tmp_path).folders() == [first.path]


@pytest.mark.parametrize("name", [FOLD, "toy-alias", "toy-first-fold"])
def test_a_mute_holds_by_any_id_that_the_defect_has_had(night, name):
    (found,) = night(Planted(), [150], [entry(aliases=["toy-alias"])], muted={name: "a reason"})
    assert (found.status, found.aliases) == ("muted", ("toy-alias",))


def test_an_id_that_has_split_mutes_only_the_defect_of_its_stored_case(night):
    known = entry(aliases=["toy-first-fuse"])
    assert [found.status for found in night(Planted(), [150, 250], [known], muted={"toy-first-fuse": "a reason"})] == [
        "muted",
        "new",
    ]


@pytest.mark.parametrize(
    ("changes", "entries", "listed", "private"),
    [
        (death(signal.SIGABRT), [], [], True),
        (death(signal.SIGFPE), [], [], False),
        ({"kind": "accepted-invalid", "rule": "odd"}, [], [], True),
        ({"kind": "accepted-invalid", "rule": "odd"}, [entry(id="toy-halve-fold-odd")], [], False),
        (death(signal.SIGABRT) | {"rule": "odd"}, [entry(id="toy-halve-fold-odd")], [], True),
        ({}, [entry(private=True)], [], True),
        ({}, [entry(private=True, users_own=True)], [], False),
        ({}, [entry(aliases=["toy-alias"])], ["toy-alias"], True),
    ],
)
def test_privacy_belongs_to_the_defect(night, changes, entries, listed, private):
    (found,) = night(Planted(lambda case: changes), [150], entries, private=listed, blind=True)
    assert found.private == (found.path / ".gitignore").exists() == private


def test_the_report_is_ready_to_send(night, tmp_path):
    (found,) = night(Planted(), [150])
    releases = Releases(first_failing="0.9", first_fixed="1.1", fails=["0.9", "1.0"], passes=["1.1"])
    Store(tmp_path).amend(found.id, lambda record: record.model_copy(update={"releases": releases}))
    report = (found.path / "report.md").read_text()
    assert report.startswith("# Toy 1.0: fold gives a wrong result with halve\n")
    for part in ("Expected:\n\n```text\n50", "Observed:\n\n```text\n51", "raise SystemExit(1)", "fixed in 1.1"):
        assert part in report
    assert "points to fold" in report.partition("## Why we are sure")[2]
