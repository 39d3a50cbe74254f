"""SmolLM2-135M in float32 behind llama.cpp's server, on the loopback address."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import gguf
import httpx
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from .contract import REVISION, SMOLLM


def _file(name):
    return Path(hf_hub_download(SMOLLM, name, revision=REVISION))


def convert(path):
    config, tokenizer, settings = (
        json.loads(_file(f"{name}.json").read_bytes()) for name in ("config", "tokenizer", "tokenizer_config")
    )
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    vocabulary, controls = (
        tokenizer["model"]["vocab"],
        {each["content"] for each in tokenizer["added_tokens"]},
    )
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType["CONTROL" if t in controls else "NORMAL"] for t in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(settings["chat_template"])

    names, half = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers), config["hidden_size"] // heads // 2
    for name, weights in load_file(_file("model.safetensors")).items():
        if "q_proj" in name or "k_proj" in name:
            # Transformers rotates a head's two halves against each other, llama.cpp its neighbouring rows.
            weights = weights.unflatten(0, (-1, 2, half)).transpose(1, 2).flatten(0, 2)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights.float().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def serving(program, weights, context=1024):
    """Yields the base URL. The default float16 cache and flash attention would move scores by about 1e-2."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} -c {context} -np 1 -t 1 -ctk f32 -ctv f32 -fa off --offline"
    address, log = f"http://127.0.0.1:{port}/v1", weights.with_suffix(".log")
    with log.open("w") as output:
        server = subprocess.Popen([program, "-m", weights, *options.split()], stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while not _is_ready(address):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield address
    finally:
        server.kill()
        server.wait()


def _is_ready(address):
    try:
        return httpx.get(f"{address}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False
