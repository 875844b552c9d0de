"""Runs samples/llm beside transformers, in float32, and fails unless their greedy tokens are equal.

    pip install transformers
    python bench/llm.py build-release/llm/llm_demo [FOLDER_OR_MODEL_NAME]

The first prompt warms both sides up: its tokens are compared, but its times are left out.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from typing import Any

import torch
import transformers

LONGEST_ANSWER = 128
PROMPTS = [
    "What is the capital of France?",
    "Write a Python function that returns the first 20 prime numbers.",
    "Why's the sky blue?  Explain it to a child who is 7.",
    "Übersetze ins Englische: „Der Bär schläft.“ 你好 🙂",
    "Summarize this:\n\n" + "The ferry left at 6:45, and the gulls followed it out to sea. " * 12,
]


class Stopwatch(transformers.StoppingCriteria):
    """Notes when each token is ready."""

    def __init__(self) -> None:
        self.times = [time.perf_counter()]

    def __call__(self, tokens: torch.Tensor, scores: Any, **more: Any) -> torch.Tensor:
        tokens[0, -1].item()
        self.times.append(time.perf_counter())
        return tokens.new_zeros(1, dtype=torch.bool)


def peer_answer(model: Any, tokenizer: Any, question: str) -> dict[str, Any]:
    """In the form of a line of `llm_demo --json`."""
    chat = [{"role": "user", "content": question}]
    inputs = tokenizer.apply_chat_template(
        chat, add_generation_prompt=True, return_dict=True, return_tensors="pt"
    ).to(model.device)
    prompt, watch = inputs["input_ids"][0].tolist(), Stopwatch()
    tokens = model.generate(
        **inputs, do_sample=False, max_new_tokens=LONGEST_ANSWER, stopping_criteria=[watch]
    )[0, len(prompt) :].tolist()
    return {
        "prompt": prompt,
        "tokens": tokens,
        "text": tokenizer.decode(tokens, skip_special_tokens=True),
        "prefill_seconds": watch.times[1] - watch.times[0],
        "decode_seconds": watch.times[-1] - watch.times[1],
    }


def speeds(answers: list[dict[str, Any]]) -> str:
    prefill = sum(len(a["prompt"]) for a in answers) / sum(a["prefill_seconds"] for a in answers)
    decode = sum(len(a["tokens"]) - 1 for a in answers) / sum(a["decode_seconds"] for a in answers)
    return f"prefill {prefill:7.0f}, decode {decode:6.1f} tokens a second"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo")
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    options = parser.parse_args()
    output = subprocess.check_output([options.demo, "--json", options.model, *PROMPTS])
    lines = [json.loads(line) for line in output.splitlines()]
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    model = transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
    print(f"transformers {transformers.__version__}, {torch.get_num_threads()} threads")
    failures = 0
    for device in dict.fromkeys(line["device"] for line in lines):
        ours = [line for line in lines if line["device"] == device]
        theirs = [peer_answer(model.to(device), tokenizer, prompt) for prompt in PROMPTS]
        for mine, peer in zip(ours, theirs, strict=True):
            unequal = [key for key in ("prompt", "tokens", "text") if mine[key] != peer[key]]
            verdict = f"UNEQUAL in {unequal}" if unequal else "equal"
            print(f"{device}: {len(mine['prompt'])} + {len(mine['tokens'])} tokens: {verdict}")
            failures += bool(unequal)
        print(f"{device}: tilec         {speeds(ours[1:])}")
        print(f"{device}: transformers  {speeds(theirs[1:])}")
    print(f"load average {os.getloadavg()[0]:.1f}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
