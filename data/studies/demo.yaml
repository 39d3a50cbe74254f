# The first run. The larger models' answers are replayed, and two small models run live on the CPU.
# docs/studies.md explains each setting.
version: 1
name: demo
note: The posts are model-written and model-labelled.
seed: 1
answers: demo
live: [flan-t5, smollm2-135m]

models:
  smollm3-3b:
    name: HuggingFaceTB/SmolLM3-3B
    revision: fcdab600285a1a9288ed2b08a38e2499bb9cca79
    kind: causal
    dtype: int8
    thinking: false
    stand_in: true
    price: &two-cores {hour: 0.10}  # Assumed, not quoted: dollars for an hour of two cloud cores.
  smollm2-1.7b:
    name: HuggingFaceTB/SmolLM2-1.7B-Instruct
    revision: 31b70e2e869a7173562077fd711b654946d38674
    kind: causal
    dtype: bfloat16
    stand_in: true
    price: *two-cores
  smolvlm:
    name: HuggingFaceTB/SmolVLM-256M-Instruct
    revision: d039ab0d4b9311b617e8ffec1d06c8464364aeb3
    kind: vision
    split_images: false
    guard: false  # It gives the labels too little probability to pass.
    stand_in: true
    price: *two-cores
  minilm:
    name: sentence-transformers/all-MiniLM-L6-v2
    revision: 1110a243fdf4706b3f48f1d95db1a4f5529b4d41
    kind: embedding
    context: 256
    stand_in: true
    price: *two-cores
  flan-t5:
    name: google/flan-t5-base
    revision: 7bcac572ce56db69c1ea7c8af255c5d7c9672fc2
    kind: seq2seq
    stand_in: true
    price: *two-cores
  smollm2-135m:
    name: HuggingFaceTB/SmolLM2-135M-Instruct
    revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
    kind: causal
    stand_in: true
    price: *two-cores

datasets:
  demo:
    source: demo
    policy: social
    prevalence: 0.024  # That of ModerationBench's random posts.
    benchmark:
      subset_size: 20
      rules:
        - {label: unsafe, at_least: {flan-t5: development}}

runs:
  # Replayed
  - &text {method: instructions, models: [smollm3-3b, smollm2-1.7b], subsets: [text]}
  - {<<: *text, method: summary}
  - {<<: *text, method: examples, selections: [random, prototypical]}
  - {<<: *text, method: examples, selections: [contextual], per_label: 1}
  - {<<: *text, method: criteria, placebo: This post mentions a day of the week.}
  - &compact {<<: *text, variant: compact, policy: social-compact, levels: [full]}
  - <<: *text
    method: controls
    variant: compact
    policy: social-compact
    wordings: {paraphrase: ../demo/paraphrased-policy.md}
    carve_out: {allow: [S10]}
  - {<<: *text, method: policy-change, policy: social-compact, revised: ../demo/revised-policy.md}
  - <<: *text
    method: ablation
    policy: social-compact
    sections: [Protected expression, S6 intolerant, S9 threat, S10 other-unsafe, S0 no-moderation]
  - {<<: *text, method: nearest, models: [minilm]}
  - &images {method: instructions, models: [smolvlm], policy: social-compact}
  - {<<: *images, method: examples, selections: [contextual], per_label: 1, subsets: [images]}

  # Live
  - {<<: *text, method: summary, models: [flan-t5], development_posts: 16}
  - {<<: *compact, models: [smollm2-135m], development_posts: 16}

justifications:
  systems: [smollm3-3b, smollm2-1.7b]
  disputed: true
  posts: 24
  sources: [quotes, scoring]
  max_tokens: 200

annotators:
  - {file: deco}
