"""A policy for `MaskablePPO` in which each actor chooses from its own embedding."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from entity_gym.adapters.sb3._extractor import EntityExtractor
from entity_gym.adapters.sb3._spaces import EntitySpace
from entity_gym.errors import InvalidArgument


class EntityPolicy(MaskableActorCriticPolicy):
    """A policy for ``MaskablePPO`` on :class:`EntityExtractor`.

    An actor's logits come from its own embedding and the pooled features, and a select-entity
    action compares actors with actees. So reordering the entities reorders the choices to match.
    It takes the keywords of sb3-contrib's ``MaskableActorCriticPolicy``.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        **kwargs: Any,
    ) -> None:
        extractor = kwargs.setdefault("features_extractor_class", EntityExtractor)
        if not issubclass(extractor, EntityExtractor):
            raise InvalidArgument(f"EntityPolicy needs an EntityExtractor, got {extractor}")
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)

    def forward(
        self, obs: Any, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        distribution, features = self._distribution(obs, action_masks)
        actions = distribution.get_actions(deterministic=deterministic)
        shaped = actions.reshape(-1, *(self.action_space.shape or ()))
        return shaped, self._values(obs, features), distribution.log_prob(actions)

    def evaluate_actions(
        self, obs: Any, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        distribution, features = self._distribution(obs, action_masks)
        return self._values(obs, features), distribution.log_prob(actions), distribution.entropy()

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        return self._distribution(obs, action_masks)[0]

    def _build(self, lr_schedule: Schedule) -> None:
        super()._build(lr_schedule)
        space: Any = self.observation_space
        extractor: Any = self.pi_features_extractor
        self.action_net = heads = _ActionHeads(
            space, extractor.width, self.mlp_extractor.latent_dim_pi
        )
        if self.ortho_init:
            heads.apply(partial(self.init_weights, gain=1))
            heads.outputs.apply(partial(self.init_weights, gain=0.01))
        options = {**self.optimizer_kwargs, "lr": lr_schedule(1)}
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        # The base class omits this setting, so separate extractors would load as a shared one.
        shared = {"share_features_extractor": self.share_features_extractor}
        return super()._get_constructor_parameters() | shared

    def _distribution(self, obs: Any, action_masks: Any) -> tuple[MaskableDistribution, Tensor]:
        extractor: Any = self.pi_features_extractor
        features, embeddings = extractor._encode(preprocess_obs(obs, self.observation_space))
        logits = self.action_net(self.mlp_extractor.forward_actor(features), embeddings)
        distribution = self.action_dist.proba_distribution(action_logits=logits)
        if action_masks is not None:
            distribution.apply_masking(action_masks)
        return distribution, features

    def _values(self, obs: Any, policy_features: Tensor) -> Tensor:
        if not self.share_features_extractor:
            return self.predict_values(obs)
        values: Tensor = self.value_net(self.mlp_extractor.forward_critic(policy_features))
        return values


class _ActionHeads(nn.Module):
    def __init__(self, space: EntitySpace, width: int, latent_width: int) -> None:
        super().__init__()
        self._row_slots, self._scale = space.row_slots, width**-0.5
        self.own, self.context = nn.Linear(width, width), nn.Linear(latent_width, width)
        # A layer for each action. It gives logits or, for a select-entity action, a query.
        self.outputs = nn.ModuleList(
            nn.Linear(latent_width if places is None else width, space.choices.get(name, width))
            for name, places in space.row_slots.items()
        )
        self._selects = [name not in space.choices for name in space.row_slots]

    def forward(self, latent: Tensor, embeddings: list[Tensor]) -> Tensor:
        if embeddings:
            own = self.own(torch.cat(embeddings, dim=1))
            entities = torch.relu(own + self.context(latent).unsqueeze(1))
        logits = []
        for places, output, selects in zip(
            self._row_slots.values(), self.outputs, self._selects, strict=True
        ):
            scores = output(latent if places is None else entities[:, places])
            if selects:
                scores = scores @ entities.transpose(1, 2) * self._scale
            logits.append(scores.flatten(1))
        return torch.cat(logits, dim=1)
