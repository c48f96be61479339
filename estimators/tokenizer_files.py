"""Reading a tokenizer from wherever one may be kept."""

from pathlib import Path
from typing import Any

from .hub import Source, loading

BYTES = "bytes"
"""The name of the tokenizer whose token i is byte i."""
_VOCABULARIES = ("tokenizer*", "vocab*", "*.model", "*.tiktoken", "tekken.json")


def byte_level_letters() -> dict[int, int]:
    """Byte-level vocabularies write the bytes that do not print as the letters from U+0100 on."""
    unprintable = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
    return {0x100 + i: byte for i, byte in enumerate(unprintable)}


def byte_tokenizer() -> Any:
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    letters = {byte: letter for letter, byte in byte_level_letters().items()}
    rules = Tokenizer(models.BPE({chr(letters.get(byte, byte)): byte for byte in range(256)}, []))
    rules.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    rules.decoder = decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=rules)


def read_tokenizer(source: Source, trust_remote_code: bool = False) -> Any:
    """Return the source's tokenizer, or for an adapter without one its base's, or else None."""
    from transformers import AutoTokenizer, PreTrainedTokenizerFast

    def has_files() -> bool:
        return source.path.is_file() or any(any(source.path.glob(p)) for p in _VOCABULARIES)

    with loading(source.name):
        if source.path.is_file() and source.path.suffix == ".json":
            return PreTrainedTokenizerFast(tokenizer_file=str(source.path))
        if pieces := _lone_sentencepiece_file(source):
            return _from_sentencepiece(pieces)
        is_cached = has_files() and source.has_looked_for("tokenizer_config.json")
        is_absent = not has_files() and source.has_looked_for("tokenizer_config.json")
        found = None
        try:
            if not is_absent:
                options = {"trust_remote_code": trust_remote_code}
                found = source.read(AutoTokenizer.from_pretrained, is_cached, **options)
        except (ValueError, TypeError):  # What most classes raise when they find no files.
            if has_files():
                raise
    if found is not None and len(found.get_vocab()) > len(found.all_special_ids) + 1:
        return found
    return read_tokenizer(source.base, trust_remote_code) if source.base else None


def _lone_sentencepiece_file(source: Source) -> Path | None:
    """With no config to name its class, transformers would guess one from the model's."""
    if source.path.is_file():
        return None if source.is_gguf else source.path
    names = {file.name for file in source.path.glob("tokenizer*")}
    is_lone = names == {"tokenizer.model"} and source.commit is None
    return source.path / "tokenizer.model" if is_lone else None


def _from_sentencepiece(file: Path) -> Any:
    from sentencepiece import SentencePieceProcessor
    from transformers import SentencePieceBackend

    pieces = SentencePieceProcessor(model_file=str(file))
    ids = {
        "bos": pieces.bos_id(),
        "eos": pieces.eos_id(),
        "unk": pieces.unk_id(),
        "pad": pieces.pad_id(),
    }
    named = {f"{role}_token": pieces.id_to_piece(i) for role, i in ids.items() if i >= 0}
    return SentencePieceBackend(vocab_file=str(file), **named)
