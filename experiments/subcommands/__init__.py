"""Each module is one subcommand, with `add_arguments(parser)` and `run(options)`."""

SUBCOMMANDS = {
    "report": "tables and plots from a folder of records",
    "compare": "the paired difference between two rows",
    "export": "one study that reproduces a folder of records",
    "surprisal": "bits by span, word, document or field; memorised passages",
    "extrapolate": "the limit of bits against training size or context",
    "tendencies": "whether a model's samples, or any text, resemble a corpus",
    "play": "the guessing game and the gambling game, for a person",
    "convert": "between perplexity, bits, nats and compression factor",
}
