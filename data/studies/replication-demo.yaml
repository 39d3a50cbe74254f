# The replication's two models on the demo's corpus, under every method that they can serve. Neither sees images.
version: 1
name: replication-demo
note: The posts are model-written and model-labelled.
seed: 1
answers: demo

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

datasets:
  demo: {source: demo, policy: social, prevalence: 0.024}  # That of ModerationBench's random posts.

runs:
  - &both {method: instructions, models: [smollm3-3b, smollm2-1.7b], subsets: [text]}
  - {<<: *both, method: summary}
  - {<<: *both, method: examples, selections: [random, prototypical]}
  # Each post has contextual examples of its own, which share no prefix, so they are fewer.
  - {<<: *both, method: examples, selections: [contextual], per_label: 1}
  - {<<: *both, method: criteria, placebo: This post mentions a day of the week.}
  - {<<: *both, method: prompt, prompt: ../demo/prompt.md, positive: [REMOVE], negative: [KEEP], answer: score}
  - {<<: *both, variant: compact, policy: social-compact, levels: [full]}
  - {<<: *both, method: policy-change, policy: social-compact, revised: ../demo/revised-policy.md}
  - <<: *both
    method: ablation
    policy: social-compact
    sections: [Protected expression, S6 intolerant, S9 threat, S10 other-unsafe, S0 no-moderation]
  - <<: *both
    method: controls
    variant: compact
    policy: social-compact
    wordings: {paraphrase: ../demo/paraphrased-policy.md}
    carve_out: {allow: [S10]}

justifications:
  systems: [smollm3-3b, smollm2-1.7b]
  disputed: true
  posts: 24
  sources: [quotes, scoring]
  max_tokens: 200

annotators:
  - {file: deco}
