"""The transformer blocks."""

import pytest
import torch

from tailsmith.generators.training.devices import use_torch_seed
from tailsmith.generators.transformer import DitBlock, EncoderBlock


@pytest.fixture(autouse=True)
def _torch_seed():
    with use_torch_seed(0):
        yield


@pytest.mark.parametrize("token_count", [5, 200])
def test_encoder_block_matches_torch_layer(token_count):
    block = EncoderBlock(8, 4)
    reference = torch.nn.TransformerEncoderLayer(8, 4, 32, 0, "gelu", batch_first=True, norm_first=True)
    reference.load_state_dict(dict(zip(reference.state_dict(), block.state_dict().values(), strict=True)))
    tokens = torch.randn(2, token_count, 8)
    torch.testing.assert_close(block(tokens), reference(tokens))


def test_dit_block_is_identity_until_modulation_is_nonzero():
    block = DitBlock(8, 4)
    tokens = torch.randn(1, 5, 8).repeat(2, 1, 1)
    embedding = torch.randn(2, 8)
    assert torch.equal(block(tokens, embedding), tokens)
    torch.nn.init.normal_(block.modulation.weight)
    assert block(tokens, embedding).diff(dim=0).abs().mean() > 0.1
