# Figures from the literature. Without `corpus`, a work stands beside any text in its alphabet.
# `comparable`: it measures the same text, in the same unit, as entrolab's rows of that split.
- source: Shannon 1951
  alphabet: shannon26
  comparable: false
  remark: From frequency tables of other English text.
  figures:
    - {estimator: shannon, unit: char, order: 0, bits_per_char: 4.70}
    - {estimator: shannon, unit: char, order: 1, bits_per_char: 4.14}
    - {estimator: shannon, unit: char, order: 2, bits_per_char: 3.56}
    - {estimator: shannon, unit: char, order: 3, bits_per_char: 3.3}
    - {estimator: shannon_word, unit: word, bits_per_word: 11.82, bits_per_char: 2.62}
- source: Shannon's formula
  alphabet: shannon26
  comparable: false
  remark: &formula His p = 0.1 / n up to rank 8,727 gives 9.135 bits a word, not his printed 11.82.
  figures:
    - {estimator: shannon_word, unit: word, bits_per_word: 9.135, bits_per_char: 2.03}
- source: Shannon 1951
  alphabet: shannon27
  comparable: false
  remark: From frequency tables of other English text.
  figures:
    - {estimator: shannon, unit: char, order: 0, bits_per_char: 4.76}
    - {estimator: shannon, unit: char, order: 1, bits_per_char: 4.03}
    - {estimator: shannon, unit: char, order: 2, bits_per_char: 3.32}
    - {estimator: shannon, unit: char, order: 3, bits_per_char: 3.1}
    - {estimator: shannon_word, unit: word, bits_per_word: 11.82, bits_per_char: 2.14}
- source: Shannon's formula
  alphabet: shannon27
  comparable: false
  remark: *formula
  figures:
    - {estimator: shannon_word, unit: word, bits_per_word: 9.135, bits_per_char: 1.66}
- source: Mikolov 2012
  corpus: ptb
  split: test
  comparable: true
  remark: Table 4.1 of "Statistical Language Models based on Neural Networks".
  figures:
    - {estimator: kneser_ney, unit: word, order: 5, perplexity: 141.2}
- source: transformers guide
  corpus: wikitext2_guide
  split: test
  comparable: true
  remark: Per subword, with disjoint windows; it matches protocol=hf_guide only.
  figures:
    - {estimator: transformer, model: openai-community/gpt2, unit: subword, perplexity: 29.94}
- source: lm-evaluation-harness
  corpus: wikitext2_harness
  split: test
  comparable: true
  remark: Its wikitext task. Taken from a secondary source.
  figures:
    - {estimator: transformer, model: openai-community/gpt2, unit: word, word_perplexity: 37.37}
- source: Radford 2019
  corpus: wikitext2
  split: test
  comparable: false
  remark: Per word, on text rewritten by detokenizers that were not released.
  figures:
    - {estimator: transformer, model: GPT-2 117M, unit: word, perplexity: 29.41}
- source: Radford 2019
  corpus: enwik8
  split: test
  comparable: false
  remark: On text rewritten by detokenizers that were not released.
  figures:
    - {estimator: transformer, model: GPT-2 117M, unit: byte, bits_per_byte: 1.16}
- source: Dai 2019
  corpus: enwik8
  split: test
  comparable: true
  remark: Its "bits per character" are per byte. Taken from a secondary source.
  figures:
    - {estimator: transformer, model: Transformer-XL, unit: byte, bits_per_byte: 0.99}
- source: Dai 2019
  corpus: text8
  split: test
  comparable: true
  remark: Taken from a secondary source.
  figures:
    - {estimator: transformer, model: Transformer-XL, unit: char, bits_per_char: 1.08}
- source: Dai 2019
  corpus: wikitext103
  split: test
  comparable: true
  remark: Taken from a secondary source.
  figures:
    - {estimator: transformer, model: Transformer-XL, unit: word, perplexity: 18.3}
