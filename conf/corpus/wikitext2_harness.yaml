# wikitext2_raw as lm-evaluation-harness has it: detokenized articles over the original's sizes.
_target_: entrolab.corpora.harness.harness_articles
name: wikitext2_harness
original: wikitext2_raw
