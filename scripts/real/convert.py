"""Writes a SmolLM2 model from Hugging Face as the GGUF file that llama.cpp loads.

Usage: convert.py FOLDER FILE

llama.cpp's own converter is not in its conda package, and needs PyTorch. This one knows only what
SmolLM2 is: the Llama architecture, bfloat16 weights in one file, and a byte-level BPE tokenizer.
"""
import json
import struct
import sys
from pathlib import Path

import gguf
import numpy as np


def add_settings(out, config):
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def add_tokenizer(out, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    out.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(out)  # the merges, the special ids and the chat template


def add_weights(out, folder, config):
    data = np.memmap(folder / "model.safetensors", mode="r")
    start = 8 + struct.unpack("<Q", data[:8])[0]
    index = json.loads(bytes(data[8:start]))
    index.pop("__metadata__", None)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, entry in index.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{name} is {entry['dtype']}, and only BF16 is supported")
        begin, end = entry["data_offsets"]
        weights = data[start + begin:start + end].view(np.uint16).reshape(entry["shape"])
        if count := heads.get(name.split(".")[-2]):
            # Transformers rotates the two halves of a head against each other, and llama.cpp neighbouring rows.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        name = names.get_name(name, try_suffixes=[".weight"])
        if weights.ndim == 1:  # norms have to be float32, of which bfloat16 is the upper half
            out.add_tensor(name, (weights.astype(np.uint32) << 16).view(np.float32))
        else:
            out.add_tensor(name, weights, raw_dtype=gguf.GGMLQuantizationType.BF16)


def main(folder, file):
    config = json.loads((folder / "config.json").read_bytes())
    out = gguf.GGUFWriter(file, "llama")
    add_settings(out, config)
    add_tokenizer(out, folder)
    add_weights(out, folder, config)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2])
