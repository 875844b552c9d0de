"""Times samples/llm beside llama.cpp on the CPU, with weights of 16, 8 and 4 bits.

    pip install gguf huggingface_hub ml_dtypes safetensors
    pip install --no-binary llama-cpp-python llama-cpp-python
    python bench/llm_speed.py build-demo/llm/llm_demo [--threads N] [--bits 16 8 4]

The second line compiles llama.cpp for this processor; a ready-made build may use no more than SSE.
Both read a prompt of 512 tokens, and write 127 after a short one. They take turns, and each keeps
its best. One thread is timed by the processor's clock, and more by the wall clock. Each token needs
all the weights, so the last column is how often a second one thread can merely read as many bytes.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import gguf
import llama_cpp
import ml_dtypes  # noqa: F401, so that NumPy has bfloat16
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FORMATS = {16: "BF16", 8: "Q8_0", 4: "Q4_0"}  # the sample's have the same groups and scales
SHORT, LONG = "Write a long story about a dragon.", "Say yes." + " a" * 479


def write_gguf(folder: Path, bits: int, path: Path) -> None:
    """Only for timing: it has no tokenizer, and its heads are not in llama.cpp's order."""
    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(folder / "model.safetensors").items():
        kind = gguf.GGMLQuantizationType[FORMATS[bits] if tensor.ndim == 2 else "F32"]
        stored = gguf.quantize(tensor.astype(np.float32), kind)
        writer.add_tensor(names.get_name(name, [".weight"]), stored, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def our_speeds(demo: str, folder: Path, bits: int, threads: int) -> tuple[list[float], list[int]]:
    """Of prefill and decode; and the tokens of the long prompt, the short one, and its answer."""
    command = [demo, "--json", f"--bits={bits}", str(folder), SHORT, LONG]
    short, long = map(json.loads, subprocess.check_output(command).splitlines()[:2])
    counts = [len(long["prompt"]), len(short["prompt"]), len(short["tokens"]) - 1]
    unit = "processor_seconds" if threads == 1 else "seconds"
    return [counts[0] / long[f"prefill_{unit}"], counts[2] / short[f"decode_{unit}"]], counts


def peer_speeds(path: Path, threads: int, counts: list[int], flash: bool) -> list[float]:
    """The same from llama.cpp's C interface, after a prompt that warms it up. It picks no token."""
    long, short, answer = counts
    model = llama_cpp.llama_model_load_from_file(
        bytes(path), llama_cpp.llama_model_default_params()
    )
    settings = llama_cpp.llama_context_default_params()
    settings.n_ctx, settings.flash_attn_type = long, flash
    settings.n_threads = settings.n_threads_batch = threads
    context = llama_cpp.llama_init_from_model(model, settings)
    clock = time.process_time if threads == 1 else time.perf_counter

    def read(count: int) -> float:
        tokens = (llama_cpp.llama_token * count)(*range(count))
        start = clock()
        if llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(tokens, count)) != 0:
            raise RuntimeError("llama.cpp failed")
        return clock() - start

    read(short)
    decode = answer / sum(read(1) for _ in range(answer))
    llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), False)
    prefill = long / read(long)
    llama_cpp.llama_free(context)
    llama_cpp.llama_model_free(model)
    return [prefill, decode]


def read_speed(size: int) -> float:
    """From the C library's memory, as the sample's is: NumPy would ask for larger pages."""
    words = np.frombuffer(bytearray(b"\1") * (size // 8 * 8), np.int64)
    times = []
    for _ in range(5):
        start = time.thread_time()
        words.max()
        times.append(time.thread_time() - start)
    return 1 / min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo")
    parser.add_argument("--bits", type=int, nargs="+", choices=FORMATS, default=list(FORMATS))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    threads = options.threads
    os.environ["TILEC_NUM_THREADS"] = str(threads)
    print(llama_cpp.llama_print_system_info().decode())
    for name in ["config.json", "tokenizer.json", "model.safetensors"]:
        folder = Path(hf_hub_download(MODEL, name)).parent
    print("| Weights | Prefill: tilec | llama.cpp | Decode: tilec | llama.cpp | A read |")
    for bits in options.bits:
        with tempfile.TemporaryDirectory() as scratch:
            write_gguf(folder, bits, model := Path(scratch) / "model.gguf")
            rounds = []
            for turn in range(options.rounds):
                ours, counts = our_speeds(options.demo, folder, bits, threads)
                peer = peer_speeds(model, threads, counts, flash=turn % 2 == 1)  # either may win
                read = read_speed(model.stat().st_size)
                rounds.append([ours[0], peer[0], ours[1], peer[1], read])
        bests = np.max(rounds, axis=0)
        print(f"| {FORMATS[bits]} |", *(f"{best:.0f} |" for best in bests), flush=True)


if __name__ == "__main__":
    main()
