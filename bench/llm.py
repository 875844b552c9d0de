"""Checks the tokens of samples/llm against transformers, with weights of 16, 8 and 4 bits.

    pip install torch transformers
    python bench/llm.py build-demo/llm/llm_demo [FOLDER_OR_MODEL_NAME]

The sample rounds its activations, so where two tokens are almost equally likely it may take the
other, and its text then goes another way. So transformers reads the sample's own answers, in
float32 and with the same weights, and says how far each token's logit is below the largest.
"""

import argparse
import json
import subprocess
import sys
from typing import Any

import torch
import transformers

GROUP = 32
MOST_SHORTFALL = 0.5  # of a logit
LEAST_AGREEMENT = 0.95
PROMPTS = [
    "What is the capital of France?",
    "Write a Python function that returns the first 20 prime numbers.",
    "Why's the sky blue?  Explain it to a child who is 7.",
    "Übersetze ins Englische: „Der Bär schläft.“ 你好 🙂",
    "Summarize this:\n\n" + "The ferry left at 6:45, and the gulls followed it out to sea. " * 12,
]


def quantized(matrix: torch.Tensor, bits: int) -> torch.Tensor:
    groups = matrix.reshape(-1, GROUP)
    low, high = groups.aminmax(dim=1, keepdim=True)
    scales = high.maximum(-low) / 127 if bits == 8 else high.where(high > -low, low) / -8
    steps = (groups / scales + 0.5).nan_to_num().floor().clamp(max=2 ** (bits - 1) - 1)
    return (steps * scales.half()).reshape(matrix.shape)


def shortfalls(model: Any, tokenizer: Any, question: str, answer: dict[str, Any]) -> torch.Tensor:
    """Of each token in a line of `llm_demo --json`."""
    prompt, tokens = answer["prompt"], answer["tokens"]
    chat = [{"role": "user", "content": question}]
    inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=True)
    assert prompt == inputs["input_ids"], f"other tokens for {question!r}"
    assert answer["text"] == tokenizer.decode(tokens, skip_special_tokens=True)
    given = torch.tensor([prompt + tokens[:-1]])
    logits = model(given, logits_to_keep=len(tokens)).logits[0]
    return logits.amax(1) - logits[range(len(tokens)), tokens]


@torch.no_grad()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo")
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    options = parser.parse_args()
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    print(f"transformers {transformers.__version__}")
    failures = 0
    for bits in [16, 8, 4]:
        command = [options.demo, "--json", f"--bits={bits}", options.model, *PROMPTS]
        lines = [json.loads(line) for line in subprocess.check_output(command).splitlines()]
        model = transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype="float32")
        for weights in model.parameters():
            if bits < 16 and weights.ndim == 2:
                weights.copy_(quantized(weights, bits))
        for device in dict.fromkeys(line["device"] for line in lines):
            answers = zip(
                PROMPTS, (line for line in lines if line["device"] == device), strict=True
            )
            short = torch.cat([shortfalls(model, tokenizer, *pair) for pair in answers])
            agreed, worst = int((short == 0).sum()), float(short.max())
            print(
                f"{device}, {bits:2} bits: {agreed} of {len(short)} tokens are the likeliest, "
                f"and the worst is {worst:.3f} short"
            )
            failures += worst > MOST_SHORTFALL or agreed < LEAST_AGREEMENT * len(short)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
