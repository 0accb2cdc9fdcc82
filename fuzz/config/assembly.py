"""From settings to what does the work: the plan of a run, or the pipeline of a command that has no jobs."""

import os
from dataclasses import replace
from pathlib import Path

from .. import targets
from ..campaign.events import Reporter
from ..campaign.plan import Plan
from ..findings import corpus
from ..findings.store import Store
from ..runner.client import Workers
from ..triage.classifier import Classifier
from ..triage.harness_errors import HarnessErrors
from ..triage.pipeline import Pipeline
from ..triage.recognition import recogniser_of
from .settings import Settings


def plan_of(settings: Settings, reporter: Reporter) -> Plan:
    """It installs what the run needs, once everything else has been checked."""
    # A seed repeats a run of so many cases, and coverage would not change what that draws.
    has_use_for_coverage = not settings.cases or settings.engine == "atheris"
    return Plan(
        targets=targets.select(settings.targets),
        only=settings.only_names,
        seconds=settings.seconds,
        corpus=corpus.overlay(settings.corpora),
        environment=replace(
            settings.installed(reporter.say), coverage=has_use_for_coverage and not settings.no_coverage
        ),
        baseline=settings.installed_baseline(reporter.say),
        out=Path(settings.out),
        seed=reporter.summary.seed or 0,
        cases=settings.cases,
        jobs=settings.jobs or _cpus(),
        blind=settings.no_corpus,
        options=settings.options,
        skip_missing=not settings.targets,
        engine=settings.engine,
        search=settings.search_folder,
        shares=settings.shares,
        muted=settings.mute,
        private=settings.private,
        all_triggers=settings.all_triggers,
    )


def _cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def classifier_of(settings: Settings, workers: Workers, reporter: Reporter) -> Classifier:
    """The baseline's workers end with `workers`."""
    baseline = settings.installed_baseline(reporter.say)
    return Classifier(
        corpus.overlay(settings.corpora).values(),
        options=settings.options,
        muted=settings.mute,
        private=settings.private,
        baseline=workers.enter_context(Workers(baseline)) if baseline else None,
        say=reporter.say,
    )


def pipeline_of(settings: Settings, classifier: Classifier, reporter: Reporter) -> Pipeline:
    out = Path(settings.out)
    store = Store(out, all_triggers=settings.all_triggers)
    recogniser = recogniser_of(classifier.catalogue, store, settings.options)
    return Pipeline(store, classifier, HarnessErrors(out, reporter.case_error), reporter.found, recogniser=recogniser)
