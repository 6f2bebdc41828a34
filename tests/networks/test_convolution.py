import torch
from hypothesis import given
from hypothesis import strategies as st
from support.networks import noise

from manicap.networks.contract import seeded
from manicap.networks.convolution import FoldedConv2d


@given(
    st.integers(1, 3),
    st.integers(1, 20),
    st.integers(1, 9),
    st.integers(1, 3),
    st.integers(0, 4),
    st.integers(9, 40),
)
def test_values_and_gradients_are_a_plain_convolutions(inputs, outputs, height, stride, padding, rows):
    with seeded(0):
        layer = FoldedConv2d(inputs, outputs, (height, 3), (stride, 2), (padding, 1), dtype=torch.float64)
    maps = noise(2, inputs * rows * 5).view(2, inputs, rows, 5).double().requires_grad_()
    found, expected = layer(maps), torch.nn.Conv2d.forward(layer, maps)
    torch.testing.assert_close(found, expected)
    gradients = [
        torch.autograd.grad(out.square().sum(), [maps, *layer.parameters()]) for out in (found, expected)
    ]
    torch.testing.assert_close(*gradients)
