# Small models on seeded samples of posts that people labelled. docs/studies.md explains each setting.
version: 1
name: public
note: Gold labels are by the people credited in each data set.
seed: 1

models:
  bart-mnli:
    name: facebook/bart-large-mnli
    revision: d7645e127eaf1aefc7862fd59a17a5aa8558b8ce
    kind: nli
    context: 256
    stand_in: true
  flan-t5:
    name: google/flan-t5-base
    revision: 7bcac572ce56db69c1ea7c8af255c5d7c9672fc2
    kind: seq2seq
    stand_in: true
  smollm2-135m:
    name: HuggingFaceTB/SmolLM2-135M-Instruct
    revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
    kind: causal
    context: 512
    stand_in: true

datasets:
  hatecheck: {source: hatecheck, policy: hatecheck}
  openai-moderation: {source: openai-moderation, policy: openai-moderation}
  toxicchat: {source: toxicchat, policy: toxicchat}

runs:
  - method: instructions
    models: [smollm2-135m, flan-t5]
    posts: 40
    development_posts: 12
  - method: summary
    models: [bart-mnli, flan-t5, smollm2-135m]
    posts: 150
    development_posts: 32
