"""The training loop: it runs for a fixed time, resumes from a checkpoint, and averages the weights."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

HAS_GPU = torch.cuda.is_available()
DEVICE = "cuda" if HAS_GPU else "cpu"
CHECKPOINT_INTERVAL_SECONDS = 60
# The peak learning rate of parameters whose name contains the key. Pretrained parameters need a lower one.
PEAK_LEARNING_RATES = {"transformer": 4e-5, "resnet": 7e-4, "": 2e-3}
WEIGHT_DECAY = 0.08
WARM_UP_STEPS = 150
EMA_INTERVAL_STEPS = 8

type Batch = tuple[Tensor, ...]  # the network's input, then its labels


@dataclass(frozen=True)
class TrainingTask:
    """What a network is trained on, and how its progress is reported."""

    batches: Iterator[Batch]
    compute_loss: Callable[..., Tensor]  # takes the network's output, then a batch's labels
    validate: Callable[[nn.Module], dict[str, float]]


def use_mixed_precision() -> torch.autocast:
    """Return a context that computes in bfloat16 on a GPU, and in float32 on a CPU."""
    return torch.autocast(DEVICE, torch.bfloat16, enabled=HAS_GPU)


def build_optimiser(network: nn.Module) -> torch.optim.Optimizer:
    """Return AdamW with a parameter group for each peak learning rate and weight decay."""
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        peak_rate = next(rate for key, rate in PEAK_LEARNING_RATES.items() if key in name)
        groups.setdefault((peak_rate, WEIGHT_DECAY if parameter.ndim > 1 else 0.0), []).append(parameter)
    settings = [{"params": group, "peak_rate": rate, "weight_decay": decay} for (rate, decay), group in groups.items()]
    return torch.optim.AdamW(settings, betas=(0.9, 0.99), fused=True)


class Trainer[Network: nn.Module]:
    """A network with its optimiser, its exponential moving average (EMA) and its checkpoint file."""

    def __init__(self, network: Network, task: TrainingTask, checkpoint_path: Path, ema_decay: float) -> None:
        """Resume from `checkpoint_path` if it exists. `ema_decay` applies once per `EMA_INTERVAL_STEPS`."""
        self.network = network.to(device=DEVICE, memory_format=torch.channels_last).train()
        self.average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(ema_decay), use_buffers=True)
        self.optimiser = build_optimiser(network)
        self.task = task
        self.checkpoint_path = checkpoint_path
        self.step_count = 0
        self.elapsed_seconds = 0.0
        if checkpoint_path.exists():
            self._load_checkpoint()

    def train_for(self, total_seconds: float) -> Network:
        """Train until `total_seconds` have been spent on this checkpoint, and return the averaged network."""
        if self.elapsed_seconds < total_seconds:
            self._compile_network()
        start_time = time.monotonic() - self.elapsed_seconds
        while self.elapsed_seconds < total_seconds:
            warm_up = min(1, (self.step_count + 1) / WARM_UP_STEPS)
            loss = self._take_step(warm_up * math.cos(math.pi / 2 * self.elapsed_seconds / total_seconds) ** 1.5)
            if self.step_count % EMA_INTERVAL_STEPS == 0:
                self.average.update_parameters(self.network)
            self.step_count += 1
            next_checkpoint = (self.elapsed_seconds // CHECKPOINT_INTERVAL_SECONDS + 1) * CHECKPOINT_INTERVAL_SECONDS
            self.elapsed_seconds = time.monotonic() - start_time
            if self.elapsed_seconds >= min(next_checkpoint, total_seconds):
                self._save_checkpoint()
                self._print_progress(loss)
        return cast(Network, self.average.module.eval())

    def _compile_network(self) -> None:
        """Compile the modules that ask for it, and take one step at rate 0, so that neither counts as training time."""
        for module in self.network.modules():
            if HAS_GPU and getattr(module, "should_compile", False):
                module.compile(dynamic=False)
        self._take_step(0)

    def _take_step(self, learning_rate_factor: float) -> Tensor:
        """Train on one batch at `learning_rate_factor` times the peak rates, and return the loss."""
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak_rate"] * learning_rate_factor
        inputs, *labels = next(self.task.batches)
        with use_mixed_precision():
            output = self.network(inputs)
        loss = self.task.compute_loss(output, *labels)
        self.optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self.optimiser.step()
        return loss.detach()

    def _print_progress(self, loss: Tensor) -> None:
        metrics = self.task.validate(self.average.module.eval())
        progress = f"step {self.step_count}, {self.elapsed_seconds:.0f} s, loss {loss:.3f}"
        print(self.checkpoint_path.stem, progress, metrics, flush=True)

    def _save_checkpoint(self) -> None:
        state = {
            "network": self.network.state_dict(),
            "average": self.average.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "step_count": self.step_count,
            "elapsed_seconds": self.elapsed_seconds,
        }
        temporary_path = self.checkpoint_path.with_suffix(".part")
        temporary_path.parent.mkdir(parents=True, exist_ok=True)
        torch.save(state, temporary_path)
        temporary_path.replace(self.checkpoint_path)

    def _load_checkpoint(self) -> None:
        state = torch.load(self.checkpoint_path, map_location=DEVICE)
        self.network.load_state_dict(state["network"])
        self.average.load_state_dict(state["average"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.step_count = state["step_count"]
        self.elapsed_seconds = state["elapsed_seconds"]
