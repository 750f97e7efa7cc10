"""The network that corrects vessel widths for blur."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

HIDDEN_UNITS = 64
LOG_WIDTH_NOISE = 0.03


class WidthNetwork(nn.Module):
    """Predicts, for each point, the log of its true width over its apparent width.

    One profile cannot distinguish a thin, blurred vessel from a wide, faint one. Focus and haze vary slowly, so each
    point also receives features pooled over its part of the field and over the whole field.
    """

    anchors: Tensor

    def __init__(self, profile_length: int, trait_count: int) -> None:
        super().__init__()
        self.embed_profile = nn.Linear(profile_length, HIDDEN_UNITS)
        self.embed_traits = nn.Linear(trait_count, HIDDEN_UNITS)
        self.encode_point = nn.Linear(HIDDEN_UNITS, HIDDEN_UNITS)
        self.project_point = nn.Linear(HIDDEN_UNITS, HIDDEN_UNITS)
        self.encode_context = nn.Sequential(
            nn.Linear(2 * HIDDEN_UNITS, HIDDEN_UNITS), nn.ReLU(), nn.Linear(HIDDEN_UNITS, HIDDEN_UNITS)
        )
        self.head = nn.Sequential(
            nn.ReLU(), nn.Linear(HIDDEN_UNITS, HIDDEN_UNITS), nn.ReLU(), nn.Linear(HIDDEN_UNITS, 1)
        )
        self.register_buffer("anchors", torch.cartesian_prod(*[torch.linspace(-0.8, 0.8, 5)] * 2))

    def forward(self, profiles: Tensor, traits: Tensor, places: Tensor) -> Tensor:
        """Return the correction of each point. The arguments are those of `build_width_network_inputs`."""
        trait_features = self.embed_traits(traits)
        # The sum makes the features the same from either side of the vessel.
        forwards, backwards = (
            F.relu(self.embed_profile(side) + trait_features) for side in (profiles, profiles.flip(1))
        )
        features = F.relu(self.encode_point(forwards + backwards))
        # Each point is assigned to the anchors with weights that are Gaussian in distance.
        assignment = (20 * places @ self.anchors.T - 10 * self.anchors.square().sum(1)).softmax(1)
        field_mean = features.mean(0, keepdim=True)
        weights = assignment / assignment.sum()
        local_means = (weights.T @ features + 0.003 * field_mean) / (weights.sum(0)[:, None] + 0.003)
        context = assignment @ self.encode_context(torch.cat([local_means, field_mean.expand_as(local_means)], 1))
        correction = 0.3 * self.head(self.project_point(features) + trait_features + context)[:, 0]
        if self.training:
            return correction
        # Corrections within the network's noise shrink to 0, so that a phantom keeps its widths.
        return correction * (1 - torch.exp(-((correction / LOG_WIDTH_NOISE) ** 2)))
