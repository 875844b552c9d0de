"""Times samples/llm beside llama.cpp on the CPU, with weights of 16, 8 and 4 bits.

    pip install gguf huggingface_hub ml_dtypes safetensors
    python bench/llm_speed.py build-demo/llm/llm_demo PATH/llama-bench [--threads N]

Both read a prompt of 512 tokens, and write 127 after a short one. They take turns, and each keeps
its best. One thread is timed by the processor's clock, and more by the wall clock. Each token needs
all the weights, so the last column is how often a second one thread can merely read as many bytes.
"""

import argparse
import ctypes
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import gguf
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


def peer_speed(bench: str, model: Path, threads: int, count: int, *options: object) -> float:
    """It says when a run starts and ends, which is when its processor clock is read."""
    command = [bench, "-m", model, "-t", threads, "-r", 1, "-o", "jsonl", "--progress", *options]
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as peer:
        clock, start = ctypes.c_int(), 0.0
        ctypes.CDLL(None).clock_getcpuclockid(peer.pid, ctypes.byref(clock))
        for line in peer.stdout or []:
            end = time.clock_gettime(clock.value)
            if line.startswith("{"):
                return count / (end - start) if threads == 1 else float(json.loads(line)["avg_ts"])
            start = end
    raise RuntimeError(f"{bench} gave no result")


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
    parser.add_argument("llama_bench")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    threads = options.threads
    for library in ["TILEC", "MKL", "OMP"]:
        os.environ[f"{library}_NUM_THREADS"] = str(threads)
    for name in ["config.json", "tokenizer.json", "model.safetensors"]:
        folder = Path(hf_hub_download(MODEL, name)).parent
    print("| Weights | Prefill: tilec | llama.cpp | Decode: tilec | llama.cpp | A read |")
    for bits, name in FORMATS.items():
        with tempfile.TemporaryDirectory() as scratch:
            write_gguf(folder, bits, model := Path(scratch) / "model.gguf")
            peer, rounds = (options.llama_bench, model, threads), []
            for turn in range(options.rounds):
                ours, (long, short, answer) = our_speeds(options.demo, folder, bits, threads)
                flash = ("-fa", turn % 2)  # which is faster depends on the machine
                prefill = peer_speed(*peer, long, "-p", long, "-n", 0, *flash)
                decode = peer_speed(*peer, answer, "-p", 0, "-n", answer, "-d", short, *flash)
                rounds.append([ours[0], prefill, ours[1], decode, read_speed(model.stat().st_size)])
        print(f"| {name} |", *(f"{best:.0f} |" for best in np.max(rounds, axis=0)), flush=True)


if __name__ == "__main__":
    main()
