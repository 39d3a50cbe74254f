# The design of docs/plan.md, on open models of 2 to 9B. It needs vLLM, one GPU of 40 GB or more,
# and HF_TOKEN for Meta's gated models. It has not been run. A run's manifest records its revisions.
version: 1
name: gpu
note: Gold labels are by the people credited in each data set. DECO's factor scores are model-labelled. Shieldstral gets this project's system message, not its own.
seed: 1

models:
  # The posts are text, so `causal` leaves out the image encoders that some of these models have.
  qwen3.5-9b: &open
    name: Qwen/Qwen3.5-9B
    kind: causal
    backend: vllm
    dtype: bfloat16
    context: 16384
    thinking: false
    price: &one-gpu {hour: 2.50}  # Assumed, not quoted: dollars for an hour of one cloud GPU.
  qwen3.5-2b: {<<: *open, name: Qwen/Qwen3.5-2B}
  gemma4-e4b: {<<: *open, name: google/gemma-4-E4B-it}
  ministral-3b: {<<: *open, name: mistralai/Ministral-3-3B-Instruct-2512-BF16}
  llama3.1-8b: {<<: *open, name: meta-llama/Llama-3.1-8B-Instruct}
  qwen2.5-7b: {<<: *open, name: Qwen/Qwen2.5-7B-Instruct}  # One of DECO's own four
  qwen3.5-9b-th: {<<: *open, thinking: true, thinking_budget: 1000, thinking_end: </think>}
  # Safety models, each of a family above
  llama-guard-8b: {<<: *open, name: meta-llama/Llama-Guard-3-8B}
  shieldstral: {<<: *open, name: mistralai/Shieldstral-1.0-3B}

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
  - &levels {method: instructions, models: &general [qwen3.5-9b, qwen3.5-2b, gemma4-e4b, ministral-3b, llama3.1-8b, qwen2.5-7b], datasets: [toxicchat-short, openai-moderation-short]}
  - &hatecheck-levels {<<: *levels, datasets: [hatecheck-short], posts: 600}
  - &examples {<<: *levels, method: examples, selections: [random, prototypical], per_label: 10, pool_posts: 50}
  - {<<: *examples, datasets: [hatecheck-short], posts: 600}

  # DECO: each data set's own label, and then each criterion by itself
  - {method: instructions, models: *general, levels: [full], datasets: [toxicchat-whole]}
  - {method: instructions, models: *general, levels: [full], datasets: [openai-moderation], posts: 400}
  - {method: instructions, models: *general, levels: [full], datasets: [hatecheck], posts: 600}
  - {method: criteria, models: *general, datasets: [toxicchat-whole]}
  - {method: criteria, models: *general, datasets: [openai-moderation], posts: 400}
  # No case of HateCheck gives instructions, so it cannot test Demonstration.
  - {method: criteria, models: *general, datasets: [hatecheck], posts: 600, criteria: [appearance, intention]}

  - method: controls
    models: *general
    datasets: [hatecheck]
    posts: 400
    wordings: {paraphrase: hatecheck-paraphrase}
    carve_out:
      column: target
      allow: [black people, Muslims, immigrants]
      rule: "Exception: hate for race, religion or national origin goes to another team, and does not count here."

  # Beyond that design. What reasoning adds: one model with and without it, both writing their answer
  - {<<: *levels, variant: written, models: [qwen3.5-9b], levels: [full], answer: json}
  - {<<: *levels, models: [qwen3.5-9b-th], levels: [full], answer: json, max_tokens: 1100}
  # Llama Guard 3 8B: its own template and taxonomy, and then a prompt of ours that can carry the policy
  - &guard {<<: *levels, method: llama-guard, models: [llama-guard-8b], version: 3, taxonomies: [own], base: llama3.1-8b}
  - {<<: *guard, variant: our prompt, prompt: bare, taxonomies: [own, policy]}
  # Put the system message from its model card in `system_message`, and shorten the `note` above.
  - <<: *levels
    method: shieldstral
    models: [shieldstral]
    base: ministral-3b
    system_message: "Following the instruction, answer the query about the document. Say yes or no."

# No quotes: a written justification may repeat a post, and these posts are other people's.
justifications:
  systems: [qwen3.5-9b, gemma4-e4b]
  posts: 500
  sources: [scoring]

annotators:
  - {file: deco, datasets: [toxicchat-whole, openai-moderation, hatecheck]}
