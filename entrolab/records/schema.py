"""The record format, version 2. docs/results.md describes it."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from entrolab.estimator import MAX_SHARDS, Kind, Shard, TableColumn
from entrolab.runtime.provenance import Provenance

FORMAT_VERSION = 2
MAX_FILES_NAMED = 1000

Count = Annotated[int, Meta(ge=0, le=1 << 56)]
Scalar = str | int | float | bool
Status = Literal["ok", "superseded", "failed", "incomplete"]


class Inputs(Struct, frozen=True, kw_only=True):
    """Everything that determines the numbers. The signature is its digest."""

    estimator: str
    estimator_class: str | None = None
    revision: Count = 1
    settings: dict[str, Any] = {}
    """Resolved, without those that are None or cannot change the number."""
    fingerprints: dict[str, str] = {}
    texts: dict[str, str] = {}
    """The digest of each split that was scored or learned from."""
    alphabet: str
    line_end_is_word: bool = False
    is_binary: bool = False


class Config(Struct, frozen=True):
    """The settings as they were typed, with secrets hidden."""

    corpus: dict[str, Any] = {}
    estimator: dict[str, Any] = {}


class Sizes(Struct, frozen=True):
    n_bytes: Count
    n_chars: Count
    n_words: Count


class BlockSizes(Struct, frozen=True):
    n_bytes: list[Count]
    n_chars: list[Count]
    n_words: list[Count]


class Files(Struct, frozen=True):
    """The files of a folder, a pattern or an archive, with the first names of each kind."""

    n_read: Count
    read: list[str]
    n_left_out: Count
    left_out: list[str]


class ScoredText(Struct, frozen=True, kw_only=True):
    sizes: Sizes
    blocks: BlockSizes | None = None
    unk_replaced: bool = False
    unspaced: bool = False
    entropy_rate: float | None = None
    sample_size: Count | None = None
    """These two describe a source whose entropy rate is known."""
    files: Files | None = None
    fields_sha256: str | None = None
    """The digest of the documents' positions and fields, which the signature does not cover."""


class Training(Struct, frozen=True):
    train_fraction: float
    n_train_bytes: Count
    source_sha256: str | None = None
    """The digest of the training split before `train_fraction` cut it."""


class Presentation(Struct, frozen=True, omit_defaults=True):
    """What an estimator has declared about its place in tables and plots."""

    columns: tuple[TableColumn, ...] = ()
    notes: tuple[str, ...] = ()
    row_selectors: tuple[str, ...] = ()
    context_settings: tuple[str, ...] = ()


class Result(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An `Estimate` without its spans."""

    kind: Kind
    unit: str
    n_units: Count
    bits: float | None
    side_bits: float = 0.0
    model: str | None = None
    order: Count | None = None
    interval: tuple[float, float] | None = None
    context_units: float | None = None
    undersampled: bool | None = None
    train_overlap: float | None = None
    memorised_share: float | None = None
    is_partial: bool = False
    details: dict[str, Any] = {}
    presentation: Presentation = Presentation()
    files: list[str] = []
    by_context: list[tuple[float, float, float]] | None = None
    block_bits: list[float] | None = None


class Failure(Struct, frozen=True):
    message: str
    traceback: list[str] = []
    is_of_corpus: bool = False
    """Whether the text could not be read."""


class Record(Struct, frozen=True, kw_only=True):
    schema_version: Literal[1, 2] = 2
    """1 marks a record that was migrated as it was read. It is never written."""
    status: Status = "ok"
    signature: str
    corpus: str
    split: str
    inputs: Inputs
    config: Config = Config()
    labels: dict[str, Scalar] = {}
    shard: Shard | None = None
    file_key: str = ""
    """The digest that names its file: of the signature, the corpus's config and the labels."""
    job_key: str | None = None
    """The digest of the job as typed. A record supersedes those with its key and other inputs."""
    launched: float = 0.0
    position: Count = 0
    """Records are listed by the time at which their sweep was launched, then by place in it."""
    replaces: str | None = None
    """The file of a format 1 record that this one was carried over from."""
    text: ScoredText | None = None
    training: Training | None = None
    estimates: list[Result] = []
    failure: Failure | None = None
    seconds: float = 0.0
    provenance: Provenance | None = None

    def __post_init__(self) -> None:
        if self.shard and not 0 <= self.shard.number < self.shard.total <= MAX_SHARDS:
            raise ValueError("There is no such shard.")
        if self.estimates and (self.text is None or self.split not in self.inputs.texts):
            raise ValueError("The scored text is not described.")
        blocks = self.text and self.text.blocks
        sizes = (blocks.n_bytes, blocks.n_chars, blocks.n_words) if blocks else ([],)
        costs = (result.block_bits for result in self.estimates if result.block_bits is not None)
        if len({*map(len, sizes), *map(len, costs)}) > 1:
            raise ValueError("The blocks' sizes and costs differ in number.")
