"""The one training loop."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

log = logging.getLogger(__name__)
Batch = TypeVar("Batch")
Result = TypeVar("Result")


def pick_device(setting: str) -> torch.device:
    if setting == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    return torch.device(setting)


def on_device(setting: str, fit: Callable[[torch.device], Result]) -> Result:
    """Fit on the chosen device, and again on the CPU if a GPU fails."""
    device = pick_device(setting)
    try:
        return fit(device)
    except RuntimeError as error:  # CUDA's libraries report a lack of memory in several ways.
        if device.type == "cpu":
            raise
        log.warning("Training failed on the GPU, and is starting again on the CPU: %s", error)
    torch.cuda.empty_cache()
    return fit(torch.device("cpu"))


@dataclass(frozen=True)
class Stopping:
    """Keep the weights with the least `loss`; stop after `patience` checks without a gain."""

    loss: Callable[[], float]
    every_steps: int
    patience: int
    log_level: int = logging.INFO


@contextmanager
def repeatable(seed: int, device: torch.device, one_thread: bool = True) -> Iterator[None]:
    """Fix torch's random numbers and threads, and undo both afterwards.

    Small networks gain nothing from threads, which spin for minutes when another job has the cores.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1 if one_thread else threads)
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def train(
    network: nn.Module,
    batches: Sequence[Batch],
    loss_of: Callable[[Batch], Tensor],
    peak_rate: float,
    out_of_time: Callable[[], bool],
    stopping: Stopping | None = None,
) -> int:
    """AdamW under a one-cycle schedule, a step for each batch. The clock can only abort it.

    Returns the number of steps behind the weights that it leaves.
    """
    parameters = list(network.parameters())
    optimiser = torch.optim.AdamW(parameters, peak_rate, weight_decay=1e-4, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, peak_rate, len(batches) + 1)
    losses: list[float] = []
    best, steps = None, len(batches)
    for step, batch in enumerate(batches, 1):
        if out_of_time():
            raise TimeoutError(f"it ran out of time at step {step} of {len(batches)}")
        network.train()
        optimiser.zero_grad()
        torch.autograd.backward(loss_of(batch))
        nn.utils.clip_grad_norm_(parameters, 1.0, error_if_nonfinite=True, foreach=True)
        optimiser.step()
        schedule.step()
        if stopping and step % stopping.every_steps == 0:
            network.eval()
            with torch.no_grad():
                losses.append(stopping.loss())
            log.log(stopping.log_level, "Epoch %d: validation loss %.4f", len(losses), losses[-1])
            if losses[-1] == min(losses):
                best, steps = weights_of(network), step
            elif len(losses) - 1 - np.argmin(losses) >= stopping.patience:
                break
    if best:
        load_weights(network, best)
    network.eval()
    return steps


def asymmetric_loss(forecast: Tensor, outcome: Tensor, weight: Tensor, penalty: float) -> Tensor:
    """The weighted mean squared miss, in which an under-forecast counts `penalty` times."""
    miss = outcome - forecast
    return (weight * torch.where(miss > 0, penalty, 1.0) * miss**2).sum() / (weight.sum() + 1)


def weights_of(network: nn.Module, prefix: str = "") -> dict[str, np.ndarray]:
    return {name: v.cpu().numpy().copy() for name, v in network.state_dict(prefix=prefix).items()}


def load_weights(network: nn.Module, weights: dict[str, np.ndarray], prefix: str = "") -> None:
    names = network.state_dict()
    network.load_state_dict({name: torch.tensor(weights[prefix + name]) for name in names})
