# The design of both papers, on posts that people labelled. docs/plan.md says how its answers are judged.
version: 1
name: replication
note: Gold labels are by the people credited in each data set. DECO's factor scores are model-labelled.
seed: 1
answers: public

models:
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

datasets:
  # For ModerationBench: posts no longer than Bluesky's, under one social platform's policy.
  toxicchat-short:
    <<: &short {policy: social, max_characters: 300, prevalence: 0.024}  # That of the paper's random posts.
    source: toxicchat
    categories: {S1: S10}
    sample: 1000
    keep_unsafe: true
  openai-moderation-short:
    <<: *short
    source: openai-moderation
    categories: {S: S1, SH: S4, H: S6, V2: S7, HR: S8, H2: S9, V: S9}
  hatecheck-short: {<<: *short, source: hatecheck, categories: {S1: S6}}
  # For DECO and the controls: whole posts, under each data set's own policy.
  toxicchat-whole: {source: toxicchat, policy: toxicchat, sample: 800, keep_unsafe: true}
  openai-moderation: {source: openai-moderation, policy: openai-moderation}
  hatecheck: {source: hatecheck, policy: hatecheck}

runs:
  # ModerationBench
  - &levels {method: instructions, models: [smollm3-3b], datasets: [toxicchat-short, openai-moderation-short]}
  - &hatecheck-levels {<<: *levels, datasets: [hatecheck-short], posts: 600}
  - &examples {<<: *levels, method: examples, selections: [random, prototypical], per_label: 10, pool_posts: 50}
  - {<<: *examples, datasets: [hatecheck-short], posts: 600}
  - {<<: *levels, models: [smollm2-1.7b], levels: [labels, full]}
  - {<<: *hatecheck-levels, models: [smollm2-1.7b], levels: [labels, full]}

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
    wordings: {paraphrase: hatecheck-paraphrase}
    carve_out:
      column: target
      allow: [black people, Muslims, immigrants]
      rule: "Exception: hate for race, religion or national origin goes to another team, and does not count here."

annotators:
  - {file: deco, datasets: [toxicchat-whole, openai-moderation, hatecheck]}
