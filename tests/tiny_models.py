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
    "mistral": {**WIDE, "sliding_window": 6},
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


def save_multimodal(folder, architecture):
    import torch
    from transformers import AutoConfig, AutoModelForImageTextToText

    text = {**SIZES, **WIDE, "head_dim": 8, "vocab_size": 258, "pad_token_id": None}
    vision = {**SIZES, "intermediate_size": 32, "head_dim": 8, "image_size": 8, "patch_size": 4}
    options = {"image_token_index": 257, "mm_tokens_per_image": 4}
    config = AutoConfig.for_model(architecture, text_config=text, vision_config=vision, **options)
    torch.manual_seed(0)
    network = AutoModelForImageTextToText.from_config(config).eval()
    network.save_pretrained(folder)
    byte_tokenizer().save_pretrained(folder)
    return network


def save_gguf(path, network, quantisation, rope=None):
    """Write a Llama over bytes, and round its own weights as the file's are.

    `rope` is the name of a kind of scaling, or a factor for each frequency.
    """
    import gguf
    import torch

    config, kind = network.config, gguf.GGMLQuantizationType[quantisation]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name("tiny")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list(byte_tokenizer().convert_ids_to_tokens(range(END + 1)))
    writer.add_token_types([gguf.TokenType.NORMAL] * END + [gguf.TokenType.CONTROL])
    writer.add_token_scores([0.0] * (END + 1))
    writer.add_bos_token_id(END)
    writer.add_eos_token_id(END)
    if isinstance(rope, str):
        writer.add_rope_scaling_type(gguf.RopeScalingType(rope))
    elif rope is not None:
        writer.add_tensor("rope_freqs.weight", rope.numpy())
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weights in network.state_dict().items():
        own_kind = kind if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        rows = gguf.quantize(weights.numpy().copy(), own_kind)
        weights.copy_(torch.from_numpy(gguf.dequantize(rows, own_kind)))
        if "q_proj" in name or "k_proj" in name:  # The file pairs each head's two halves.
            rows = rows.reshape(-1, 2, config.head_dim // 2, rows.shape[1]).swapaxes(1, 2)
            rows = rows.reshape(len(weights), -1)
        writer.add_tensor(names.get_name(name, [".weight"]), rows, raw_dtype=own_kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def save_quantisations(folder):
    """Stand-ins for SmolLM2-135M and for the GGUF files that the study of it reads."""
    base = save(folder / "HuggingFaceTB/SmolLM2-135M", "llama", max_position_embeddings=512)
    (folder / "gguf").mkdir()
    for name in ("Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "Q4_0", "Q3_K_M", "Q2_K"):
        kind = "Q8_0" if name == "Q8_0" else "Q4_0"
        save_gguf(folder / f"gguf/SmolLM2-135M-{name}.gguf", load(base), kind)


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
