"""The tokens a second of a language model, and the time to its first. Needs PyTorch and transformers.

python examples/generate.py                                                   # in this process
vramark bench examples/generate.py:generate --unit tokens --param prompt=16,512   # each row in a fresh one

The first run downloads distilgpt2, which is 350 MB.
"""

from collections.abc import Callable, Iterator

import torch
from transformers import AutoModelForCausalLM


def generate(
    device: str, batch: int, prompt: int = 32, tokens: int = 32, model: str = "distilbert/distilgpt2"
) -> Callable[[], Iterator[torch.Tensor]]:
    network = AutoModelForCausalLM.from_pretrained(model).eval().to(device)
    prompts = torch.randint(network.config.vocab_size, (batch, prompt), device=device)

    @torch.inference_mode()
    def stream() -> Iterator[torch.Tensor]:
        latest = prompts
        cache = None
        for _ in range(tokens):
            output = network(latest, past_key_values=cache, use_cache=True, logits_to_keep=1)
            cache = output.past_key_values
            latest = output.logits.argmax(dim=-1)
            yield latest

    return stream


if __name__ == "__main__":
    import vramark

    device = "cuda" if torch.cuda.is_available() else "cpu"
    print(vramark.bench(generate(device, 1), name="distilgpt2", unit="tokens"))
