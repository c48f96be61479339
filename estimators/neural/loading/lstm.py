"""An LSTM language model that the transformers library can save and load."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import CausalLMOutput


class LstmConfig(PreTrainedConfig):  # type: ignore[misc]
    model_type = "entrolab_lstm"

    def __init__(self, **settings: Any) -> None:
        sizes = {"vocab_size": 257, "hidden_size": 8, "state_size": 8, "num_hidden_layers": 1}
        super().__init__(**sizes | {"dropout": 0.0} | settings)


class Lstm(PreTrainedModel):  # type: ignore[misc]
    config_class = LstmConfig
    _tied_weights_keys = {"head.weight": "embedding.weight"}  # noqa: RUF012

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        width, n_layers = config.hidden_size, config.num_hidden_layers
        self.embedding = nn.Embedding(config.vocab_size, width)
        self.dropout = nn.Dropout(config.dropout)
        self.lstm = nn.LSTM(width, config.state_size, n_layers, batch_first=True)
        self.projection = nn.Linear(config.state_size, width)
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])
        self.head = nn.Linear(width, config.vocab_size, bias=False)
        self.post_init()

    def get_input_embeddings(self) -> nn.Module:
        return self.embedding

    def get_output_embeddings(self) -> nn.Module:
        return self.head

    def forward(self, input_ids: Tensor, state: list[Tensor] | None = None, **_: Any) -> Any:
        """A list given as `state` is read if it is filled, and then holds the state at the end."""
        inputs = self.dropout(self.norms[0](self.embedding(input_ids)))
        # Autocast would run cuDNN's LSTM in float16, whose gradients underflow without a scaler.
        with torch.autocast(inputs.device.type, enabled=False):
            outputs, last = self.lstm(inputs, tuple(state) if state else None)
        if state is not None:
            state[:] = [part.detach() for part in last]
        return CausalLMOutput(
            logits=self.head(self.norms[1](self.projection(self.dropout(outputs))))
        )


AutoConfig.register(LstmConfig.model_type, LstmConfig, exist_ok=True)
AutoModelForCausalLM.register(LstmConfig, Lstm, exist_ok=True)
