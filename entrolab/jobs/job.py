"""A planned job: what it will measure, and the record that it will write."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from entrolab.corpora import Corpus, CountTable
from entrolab.corpora.corpus import AUTO
from entrolab.errors import EntrolabError, require_whole
from entrolab.estimator import (
    FOLDS,
    Context,
    CountEstimator,
    Estimate,
    Estimator,
    Identity,
    SingleFit,
    SpanEstimator,
    Threaded,
)
from entrolab.jobs.folds import DEFAULT_FOLDS, MAX_FOLDS, Scoring, cross_validated, on_split
from entrolab.jobs.prompts import given_prompts
from entrolab.records.schema import Config, Inputs, Record, Scalar
from entrolab.records.signature import (
    fields_with,
    in_memory_values,
    plain,
    relative_locations,
    settings_of,
)
from entrolab.records.store import Store
from entrolab.runtime.digests import digest


@dataclass(frozen=True)
class Job:
    corpus: Corpus | CountTable
    estimator: Estimator
    identity: Identity
    inputs: Inputs
    config: Config
    n_folds: int | None
    labels: dict[str, Scalar]
    launched: float
    position: int

    @classmethod
    def plan(
        cls,
        corpus: Corpus | CountTable,
        estimator: Estimator,
        labels: Mapping[str, Any] | None = None,
        launched: float | None = None,
        position: int = 0,
        built_from: Mapping[str, Any] | None = None,
    ) -> "Job":
        """`built_from` has the configs of settings that are objects. The record holds those."""
        settings = settings_of(estimator)
        configs = {name: config for name, config in (built_from or {}).items() if name in settings}
        typed = plain(settings | configs)
        if estimator.split in (AUTO, None):
            estimator = on_split(estimator, _default_split(corpus, estimator))
        n_folds = None
        if isinstance(corpus, CountTable):
            if not isinstance(estimator, CountEstimator) or estimator.split != "all":
                raise EntrolabError(
                    f"{corpus.name} is a table of counts, with no running text and no splits. "
                    "Use estimator=shannon or shannon_word."
                )
            identity, texts = estimator.identify(corpus), {"all": corpus.sha256}
        else:
            texts = {estimator.split: corpus.split(estimator.split).sha256}
            identity = estimator.identify(corpus)
            if identity.learns_from and estimator.split == "all":
                n_folds = (
                    typed["folds"] if "folds" in fields_with(estimator, FOLDS) else DEFAULT_FOLDS
                )
                require_whole("estimator.folds", n_folds, 2, MAX_FOLDS)
            else:
                _require_unseen(corpus, estimator.split, identity)
                texts |= {name: corpus.split(name).sha256 for name in identity.learns_from}
        resolved = {**identity.resolved, "split": estimator.split}
        if n_folds and isinstance(corpus, Corpus):
            resolved |= {"folds": n_folds, "train_fraction": corpus.train_fraction}
        elif "folds" in fields_with(estimator, FOLDS):
            del typed["folds"]
        fingerprints = dict(identity.fingerprints)
        if isinstance(corpus, Corpus) and corpus.divides_by_original:
            fingerprints["denominators"] = digest(corpus.sizes(estimator.split).tolist())
        signed = _without_shard(typed | plain(resolved), identity)
        inputs = Inputs(
            estimator=identity.name,
            estimator_class=signed.pop("_target_"),
            revision=identity.revision,
            settings=signed,
            fingerprints=fingerprints,
            texts=texts,
            alphabet=corpus.alphabet.name,
            line_end_is_word=isinstance(corpus, Corpus) and corpus.line_end_is_word,
            is_binary=isinstance(corpus, Corpus) and corpus.split(estimator.split).is_binary,
        )
        config = Config(plain(corpus.config), typed)
        launched = time.time() if launched is None else launched
        return cls(
            corpus,
            estimator,
            identity,
            inputs,
            config,
            n_folds,
            checked_labels(labels),
            launched,
            position,
        )

    @property
    def signature(self) -> str:
        return digest(self.inputs)

    def header(self, store: Store | None) -> Record:
        """Return the job's record without its measurements."""
        shard = self.identity.shard
        file_key, job_key = ("", None) if store is None else self._keys(store)
        return Record(
            signature=self.signature,
            corpus=self.corpus.name,
            split=self.estimator.split,
            inputs=self.inputs,
            config=self.config,
            labels=self.labels,
            shard=shard if shard and shard.total > 1 else None,
            file_key=file_key,
            job_key=job_key,
            launched=self.launched,
            position=self.position,
        )

    def _keys(self, store: Store) -> tuple[str, str | None]:
        """Texts and models given in memory have no job key, and so supersede nothing."""
        corpus = self.corpus
        typed_corpus = self.config.corpus | relative_locations(corpus.locations, store.folder)
        fraction = corpus.train_share if isinstance(corpus, Corpus) else 1.0
        origin = corpus.name, _given(typed_corpus), fraction, corpus.alphabet.name, self.labels
        file_key = digest([self.signature, origin])
        is_repeatable = corpus.config and corpus.is_repeatable
        if not is_repeatable or any(
            in_memory_values({**corpus.config, **settings_of(self.estimator)})
        ):
            return file_key, None
        settings = self.config.estimator | self.inputs.settings
        settings |= relative_locations(self.identity.locations, store.folder)
        return file_key, digest([_without_shard(settings, self.identity), origin])

    def estimates(self, context: Context, scoring: Scoring | None = None) -> Iterable[Estimate]:
        if isinstance(self.corpus, CountTable):
            assert isinstance(self.estimator, CountEstimator)
            return self.estimator.estimate_counts(self.corpus, context)
        splits = (self.estimator.split, *(() if self.n_folds else self.identity.learns_from))
        has_prompts = any(self.corpus.split(name).turns for name in splits)
        if has_prompts and isinstance(self.estimator, SpanEstimator):
            scoring = scoring or type(self.estimator).spans
        scoring = scoring or (lambda estimator, *arguments: estimator.estimate(*arguments))
        if has_prompts:
            scoring = partial(given_prompts, scoring, self.identity)
        if self.n_folds is None:
            return scoring(self.estimator, self.corpus, context)
        learns_from = self.identity.learns_from
        return cross_validated(
            self.corpus, self.estimator, learns_from, self.n_folds, context, scoring
        )

    def own_context(self, context: Context) -> Context:
        estimator = self.estimator
        return context.with_threads(estimator.threads if isinstance(estimator, Threaded) else None)


def _default_split(corpus: Corpus | CountTable, estimator: Estimator) -> str:
    if isinstance(corpus, CountTable):
        return "all"
    is_fitted_once = isinstance(estimator, SingleFit) and estimator.is_fitted_once
    return "test" if is_fitted_once else corpus.default_split


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Leaving out None lets a release add a setting without orphaning the stored records."""
    return {name: value for name, value in settings.items() if value is not None}


def _without_shard(settings: dict[str, Any], identity: Identity) -> dict[str, Any]:
    return _given(settings | ({"shard": None, "shards": None} if identity.shard else {}))


def differing_columns(jobs: Sequence[Job]) -> list[dict[str, Any]]:
    """Return, for each job, its values of the settings and labels that vary among the jobs."""
    every = [
        {
            "corpus": job.corpus.name,
            "alphabet": job.inputs.alphabet,
            **{f"corpus.{name}": value for name, value in job.config.corpus.items()},
            **job.config.estimator,
            **{f"labels.{name}": value for name, value in job.labels.items()},
        }
        for job in jobs
    ]
    seen: dict[str, set[str]] = defaultdict(set)
    for settings in every:
        for name, value in settings.items():
            seen[name].add(repr(value))
    varied = [name for name, values in seen.items() if len(values) > 1 and "_target_" not in name]
    return [{name: settings[name] for name in varied if name in settings} for settings in every]


def checked_labels(labels: Mapping[str, Any] | None) -> dict[str, Scalar]:
    if not isinstance(labels, Mapping | None):
        raise EntrolabError(f"labels takes names with values, as in labels.step=500, not {labels}.")
    found = _given(plain(labels or {}))
    for name, value in found.items():
        if not re.fullmatch(r"[\w-]+", name) or not isinstance(value, Scalar):
            raise EntrolabError(
                f"A label is one word with a number or text as its value, not {name}={value}."
            )
    return found


def _require_unseen(corpus: Corpus, split: str, identity: Identity) -> None:
    for name in identity.learns_from:
        learned, measured = corpus.split(name), corpus.split(split)
        is_part = corpus.train_share < 1 and measured.data.startswith(learned.data)
        if learned.sha256 == measured.sha256 or is_part:
            raise EntrolabError(
                f"{identity.name} learns from the {name} split, so it cannot be scored on "
                f"{split}, which holds the same text. Score text that it has not "
                "seen (estimator.split), or use estimator=shannon for a text's own statistics."
            )
