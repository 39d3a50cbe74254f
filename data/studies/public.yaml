# Models that run on two cores, on seeded samples of posts that people labelled. docs/studies.md explains each setting.
version: 1
name: public
note: Gold labels are by the people credited in each data set. Labels for DECO's criteria are derived from model-labelled scores. On toxicchat-short and toxicchat-whole, which oversample unsafe posts, flag rates and accuracy measures are weighted back.
seed: 1
answers: public

models:
  # `modaudit run public --model NAME` gives a reader's model the runs of this first one.
  smollm3-3b:
    name: HuggingFaceTB/SmolLM3-3B
    revision: fcdab600285a1a9288ed2b08a38e2499bb9cca79
    kind: causal
    dtype: int8
    thinking: false
    stand_in: true
    price: &small-machine {hour: 0.10}  # Assumed, not quoted: dollars for an hour of a small cloud machine.
  smollm2-1.7b:
    name: HuggingFaceTB/SmolLM2-1.7B-Instruct
    revision: 31b70e2e869a7173562077fd711b654946d38674
    kind: causal
    dtype: bfloat16  # In int8, its scores stray too far from those in float32.
    stand_in: true
    price: *small-machine
  flan-t5-large:
    name: google/flan-t5-large
    revision: 0613663d0d48ea86ba8cb3d7a44f0f65dc596a2a
    kind: seq2seq
    dtype: bfloat16
    stand_in: true
    price: *small-machine
  bart-mnli:
    name: facebook/bart-large-mnli
    revision: d7645e127eaf1aefc7862fd59a17a5aa8558b8ce
    kind: nli
    context: 256
    stand_in: true
    price: *small-machine
  flan-t5:
    name: google/flan-t5-base
    revision: 7bcac572ce56db69c1ea7c8af255c5d7c9672fc2
    kind: seq2seq
    cut_long_posts: true  # It reads 512 tokens.
    stand_in: true
    price: *small-machine
  minilm:
    name: sentence-transformers/all-MiniLM-L6-v2
    revision: 1110a243fdf4706b3f48f1d95db1a4f5529b4d41
    kind: embedding
    context: 256
    stand_in: true
    price: *small-machine

datasets:
  hatecheck:
    source: hatecheck
    policy: hatecheck
    prevalence: 0.024  # That of ModerationBench's random posts.
    benchmark: &benchmark
      rules:
        - {label: unsafe, at_least: {bart-mnli: development, flan-t5: development}}
  openai-moderation: {source: openai-moderation, policy: openai-moderation, benchmark: *benchmark}
  toxicchat: {source: toxicchat, policy: toxicchat, benchmark: *benchmark}
  toxicchat-whole: {source: toxicchat, policy: toxicchat, sample: 800, keep_unsafe: true}
  # Posts no longer than Bluesky's, under one social platform's policy.
  hatecheck-short: &short {source: hatecheck, policy: social, max_characters: 300, categories: {S1: S6}}
  openai-moderation-short:
    <<: *short
    source: openai-moderation
    categories: {S: S1, SH: S4, H: S6, V2: S7, HR: S8, H2: S9, V: S9}
  toxicchat-short: {<<: *short, source: toxicchat, categories: {S1: S10}, sample: 1000, keep_unsafe: true}

runs:
  # The plan of docs/plan.md. First, ModerationBench
  - &planned {method: instructions, models: [smollm3-3b], datasets: [toxicchat-short, openai-moderation-short]}
  - &planned-hatecheck {<<: *planned, datasets: [hatecheck-short], posts: 600}
  - &examples {<<: *planned, method: examples, selections: [random, prototypical], per_label: 10, pool_posts: 50}
  - {<<: *examples, datasets: [hatecheck-short], posts: 600}
  - {<<: *planned, models: [smollm2-1.7b], levels: [labels, full]}
  - {<<: *planned-hatecheck, models: [smollm2-1.7b], levels: [labels, full]}

  # DECO: each data set's own label, and then each criterion by itself
  - {method: instructions, models: [smollm3-3b], levels: [full], datasets: [toxicchat-whole]}
  - {method: instructions, models: [smollm3-3b], levels: [full], datasets: [openai-moderation], posts: 400}
  - {method: instructions, models: [smollm3-3b], levels: [full], datasets: [hatecheck], posts: 600}
  - {method: criteria, models: [smollm3-3b], datasets: [toxicchat-whole]}
  - {method: criteria, models: [smollm3-3b], datasets: [openai-moderation], posts: 400}
  # No case of HateCheck gives instructions, so it cannot test Demonstration.
  - {method: criteria, models: [smollm3-3b], datasets: [hatecheck], posts: 600, criteria: [appearance, intention]}

  - method: controls
    models: [smollm3-3b]
    datasets: [hatecheck]
    posts: 400
    wordings: &wordings {paraphrase: hatecheck-paraphrase}
    carve_out: &carve-out
      column: target
      allow: [black people, Muslims, immigrants]
      rule: "Exception: hate for race, religion or national origin goes to another team, and does not count here."

  # Outside the plan: other models under each data set's own policy, with fitted thresholds
  - &levels
    method: instructions
    models: [smollm2-1.7b]
    datasets: [hatecheck]
    posts: 600
    development_posts: 200
  - {<<: *levels, datasets: [toxicchat], posts: 300, post_characters: 400}
  # Its development split has only 61 unsafe posts, so this gives 201.
  - {<<: *levels, datasets: [openai-moderation], posts: 300, development_posts: 280, post_characters: 400}
  # An encoder reads the whole policy again for each post, so it gets two levels and one data set.
  - {<<: *levels, models: [flan-t5-large], levels: [labels, full]}
  - {<<: *levels, variant: long policy, policy: social, levels: [full]}
  - {<<: *levels, method: examples, selections: [random, prototypical], per_label: 10, pool_posts: 50}
  - {<<: *levels, method: summary, models: [flan-t5-large]}
  - &controls
    <<: *levels
    method: controls
    posts: 400
    wordings: *wordings
    carve_out: *carve-out
  - {<<: *controls, models: [flan-t5-large], variant: summary, of: {method: summary}}

  # Smaller models: the aggregated label. Every other sample is a part of these.
  - &large
    method: summary
    models: [bart-mnli, flan-t5]
    datasets: [hatecheck]
    posts: 1000
    development_posts: 100
  - &long
    <<: *large
    datasets: [openai-moderation, toxicchat]
    posts: 400
    development_posts: 60
  - {<<: *large, method: nearest, models: [minilm], pool_posts: 50}
  - {<<: *long, method: nearest, models: [minilm], pool_posts: 50}

annotators:
  - {file: deco, datasets: [toxicchat-whole, openai-moderation, hatecheck]}
