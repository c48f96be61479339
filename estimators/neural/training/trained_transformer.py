"""A model trained on the corpus's own training split."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from entrolab.corpora import Corpus
from entrolab.errors import EntrolabError, require_choice, require_number, require_whole
from entrolab.estimator import SETS_CONTEXT, SPEED_ONLY, Context, Estimate, Identity
from entrolab.runtime.digests import digest, file_stem

from ..adaptive.dynamic import Dynamic
from ..adaptive.mixture import Mixture
from ..loading.objects import as_model, as_tokenizer
from ..settings import MAX_WINDOW, ModelSettings
from ..transformer import Transformer
from .recipe import FINE_TUNING, PRESETS, Recipe

REVISION = 1
ADAPTING_RATE = 1.5e-3  # A small model takes larger steps well. Chosen on WikiText-2's `valid`.
_SCORERS = {"frozen": Transformer, "dynamic": Dynamic, "mixture": Mixture}
_LIMITS = {
    "layers": (1, 256),
    "width": (16, 16384),
    "vocabulary": (257, 1 << 20),
    "window": (4, MAX_WINDOW),
    "batch": (1, 1 << 16),
    "tokens": (1, 10**15),
    "epochs": (1, 10**4),
    "seed": (0, 2**32 - 1),
}


@dataclass(frozen=True)
class _Trainer:
    name: str
    revision: int
    learns_from: tuple[str, ...]
    fingerprints: dict[str, str]


@dataclass(frozen=True)
class TrainedTransformer:
    """The code length under a model fitted to `train`, at its best checkpoint on `valid`.

    A GPT-NeoX with Transformer-XL's segment memory (Dai and others, 2019), or an LSTM with as many
    weights. It has read nothing else, so this is a clean upper bound, which tightens with more text
    and more training. With `model` it fine-tunes that instead, and is no longer clean.
    """

    preset: str = "cpu"
    architecture: str = "transformer"
    unit: str = "subword"
    model: Any = None
    scoring: str = "frozen"
    layers: int | None = None
    width: int | None = None
    vocabulary: int | None = None
    window: int | None = field(default=None, metadata=SETS_CONTEXT)
    batch: int | None = None
    tokens: int | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    seed: int = 0
    split: str = "auto"
    tokenizer: Any = field(default=None, kw_only=True)
    device: str | None = field(default=None, metadata=SPEED_ONLY)
    threads: int | None = field(default=None, metadata=SPEED_ONLY)

    def __post_init__(self) -> None:
        require_choice("estimator.preset", self.preset, PRESETS)
        require_choice("estimator.architecture", self.architecture, ("transformer", "lstm"))
        require_choice("estimator.unit", self.unit, ("byte", "subword"))
        require_choice("estimator.scoring", self.scoring, _SCORERS)
        for name, limits in _LIMITS.items():
            require_whole(f"estimator.{name}", getattr(self.recipe, name), *limits)
        require_number("estimator.learning_rate", self.recipe.learning_rate, 0, 1)
        if self.recipe.width % 16:
            raise EntrolabError(f"estimator.width must be a multiple of 16, not {self.width}.")
        if self.model is not None:
            object.__setattr__(self, "model", as_model(self.model))
            object.__setattr__(self, "tokenizer", as_tokenizer(self.tokenizer))
            for name in ("architecture", "unit", "layers", "width", "vocabulary"):
                if getattr(self, name) != getattr(TrainedTransformer, name):
                    raise EntrolabError(f"estimator.model has its own {name}. Leave that out.")
        elif self.tokenizer is not None:
            raise EntrolabError(
                "estimator.tokenizer is for estimator.model. A new model learns its own."
            )

    @property
    def _start(self) -> ModelSettings | None:
        """The model to fine-tune, in float32 so that small steps do not vanish."""
        options = {"tokenizer": self.tokenizer, "dtype": "float32", "device": self.device}
        return None if self.model is None else ModelSettings(self.model, **options)

    @property
    def recipe(self) -> Recipe:
        given = {f.name: v for f in fields(Recipe) if (v := getattr(self, f.name)) is not None}
        tuning: dict[str, Any] = {} if self.model is None else FINE_TUNING[self.preset]
        return replace(PRESETS[self.preset], **tuning | given)

    @property
    def is_fitted_once(self) -> bool:
        return True

    def identify(self, corpus: Corpus) -> Identity:
        start = self._start and self._start.identity("", REVISION)
        return Identity(
            "trained_transformer",
            REVISION,
            ("train", "valid"),
            start.fingerprints if start else {},
            resolved={**asdict(self.recipe), "preset": None, "precision": self._precision},
            locations=start.locations if start else {},
        )

    @property
    def _precision(self) -> str | None:
        """What training multiplies in, if that is not float32."""
        from ..loading.devices import choose_device

        return "bfloat16" if choose_device(self.device).type == "cuda" else None

    def _model_name(self, corpus: Corpus) -> str:
        """Return a name for the model that all that went into it determines."""
        identity = self.identify(corpus)
        precision = {"precision": self._precision} if self._precision else {}
        trainer = _Trainer(
            identity.name, REVISION, identity.learns_from, {**identity.fingerprints, **precision}
        )
        texts = [corpus.split(name).sha256 for name in identity.learns_from]
        return file_stem(
            [corpus.name, self.architecture, digest([self.recipe, trainer, texts])[:12]]
        )

    def estimate(self, corpus: Corpus, context: Context) -> Iterator[Estimate]:
        from ...overlap import train_overlap
        from .folder import trained_folder

        texts = corpus.split("train"), corpus.split("valid")
        name = self._model_name(corpus)
        start = self._start
        folder = context.models_dir / name
        details = trained_folder(folder, self.recipe, start, *texts, self.device, context)
        options = {"window": details["window"], "split": self.split, "device": self.device}
        if self.scoring == "frozen" and self.architecture == "transformer" and start is None:
            options["protocol"] = "memory"
        if self.scoring != "frozen" and start is None:
            options["learning_rate"] = ADAPTING_RATE
        [row] = _SCORERS[self.scoring](folder, **options).estimate(corpus, context)
        overlap = train_overlap(texts[0], corpus.split(self.split), context)
        yield replace(
            row,
            kind="pretrained" if start else "held_out",
            unit=self.unit,
            model=None if start is None else f"{self.model}, fine-tuned",
            details={**row.details, **details, "saved_model": f"models/{name}"},
            train_overlap=overlap,
            files=(folder,),
        )
