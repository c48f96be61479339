"""Small random models and tokenizers, saved as a user's folder would be."""

SIZES = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 16,
    "initializer_range": 0.3,
}
WIDE = {"intermediate_size": 64, "num_key_value_heads": 2}
ARCHITECTURES = {
    "gpt2": {},
    "gpt_neox": {"intermediate_size": 64},
    "llama": WIDE,
    "gemma2": {**WIDE, "head_dim": 8, "final_logit_softcapping": 3.0, "sliding_window": 6},
    "cohere": {**WIDE, "logit_scale": 0.25},
    "granite": {**WIDE, "logits_scaling": 4.0},
    "phi": WIDE,
    "phi3": WIDE,
    "opt": {"ffn_dim": 64, "word_embed_proj_dim": 16},
    "bert": {"intermediate_size": 64},
}
END = 256
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "b", "c", "##a", "##b", "##c"]
WORD_SIZES = {"vocab_size": len(WORDS), "pad_token_id": 0}


def byte_tokenizer(normalizer=None, has_bos=True):
    """Token i is byte i, and token 256 is `</s>`."""
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast
    from transformers.convert_slow_tokenizer import bytes_to_unicode

    tokenizer = Tokenizer(models.BPE({c: i for i, c in bytes_to_unicode().items()}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    if normalizer is not None:
        tokenizer.normalizer = normalizer
    specials = {"eos_token": "</s>"} | ({"bos_token": "</s>"} if has_bos else {})
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **specials)


def save(folder, architecture, tokenizer=None, edit=None, **options):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    tokenizer = tokenizer or byte_tokenizer()
    ids = {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id}
    settings = {"vocab_size": len(tokenizer), "pad_token_id": None, **ids, **SIZES}
    config = AutoConfig.for_model(architecture, **settings | ARCHITECTURES[architecture] | options)
    torch.manual_seed(0)
    network = AutoModelForCausalLM.from_config(config)
    with torch.no_grad():
        if getattr(network.get_output_embeddings(), "bias", None) is not None:
            network.get_output_embeddings().bias.normal_()
        if edit:
            edit(network)
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def load(folder):
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(folder).eval()


def with_lora(network, targets=("q_proj", "v_proj"), size=0.3, name="default", **options):
    """The network under a random adapter."""
    import peft
    import torch

    torch.manual_seed(len(name))
    config = peft.LoraConfig(r=2, target_modules=list(targets), task_type="CAUSAL_LM", **options)
    if isinstance(network, peft.PeftModel):
        network.add_adapter(name, config)
    else:
        network = peft.get_peft_model(network, config, name)
    for key, weights in network.named_parameters():
        if f"lora_B.{name}" in key:
            weights.data.normal_(std=size)
    return network.eval()


def of_words(architecture):
    """A masked or encoder-decoder model, and its tokenizer."""
    import torch
    import transformers as t

    torch.manual_seed(0)
    if architecture == "t5":
        config = t.T5Config(
            **WORD_SIZES, d_model=16, d_ff=32, num_layers=2, decoder_start_token_id=0
        )
        network = t.T5ForConditionalGeneration(config)
    else:
        sizes = {"hidden_size": 24, "intermediate_size": 32, "num_hidden_layers": 2}
        config = t.AutoConfig.for_model(
            architecture, **WORD_SIZES, **sizes, max_position_embeddings=12, initializer_range=0.3
        )
        network = t.AutoModelForMaskedLM.from_config(config)
    return network.eval(), t.BertTokenizer({word: i for i, word in enumerate(WORDS)})
