"""The one training loop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn


def pick_device(setting: str) -> torch.device:
    if setting == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    return torch.device(setting)


@contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """Fix torch's random numbers and use one thread, and undo both afterwards.

    These networks are too small to gain from threads, which would also tie the numbers to the
    host's cores and spin for minutes when another job shares them.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def train(
    network: nn.Module,
    next_loss: Callable[[], Tensor],
    steps: int,
    peak_rate: float,
    out_of_time: Callable[[], bool],
) -> None:
    """AdamW under a one-cycle schedule, for exactly `steps` steps or not at all."""
    parameters = list(network.parameters())
    optimiser = torch.optim.AdamW(parameters, peak_rate, weight_decay=1e-4, fused=True)
    progress = (np.arange(steps) + 0.5) / steps
    rates = peak_rate * np.minimum(progress / 0.15, (1 + np.cos(np.pi * progress)) / 2)
    network.train()
    for step, rate in enumerate(rates):
        if out_of_time():
            raise TimeoutError(f"it ran out of time at step {step} of {steps}")
        optimiser.param_groups[0]["lr"] = float(rate)
        optimiser.zero_grad()
        torch.autograd.backward(next_loss())
        nn.utils.clip_grad_norm_(parameters, 1.0, error_if_nonfinite=True, foreach=True)
        optimiser.step()
    network.eval()


def weights_of(network: nn.Module) -> dict[str, np.ndarray]:
    return {name: values.cpu().numpy().copy() for name, values in network.state_dict().items()}


def load_weights(network: nn.Module, weights: dict[str, np.ndarray]) -> None:
    network.load_state_dict({name: torch.tensor(weights[name]) for name in network.state_dict()})
