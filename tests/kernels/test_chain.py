"""The fused layers against torch's own operators."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from fedorbit.kernels.chain import run_chain
from fedorbit.kernels.layers import conv_relu_pool, linear, linear_relu

LENET_FILTERS = [(6, 3, 5, 5), (16, 6, 5, 5)]
PLAIN = {
    conv_relu_pool: lambda x, w, b: functional.max_pool2d(functional.conv2d(x, w, b).relu(), 2),
    linear: lambda x, w, b: functional.linear(x.flatten(1), w, b),
    linear_relu: lambda x, w, b: functional.linear(x.flatten(1), w, b).relu(),
}


def whole(rng, *shape):
    """Small whole numbers: their sums are exact in any order, and they often tie."""
    return torch.from_numpy(rng.integers(-2, 3, shape).astype(np.float32))


def normal(rng, *shape):
    return torch.from_numpy(rng.standard_normal(shape, np.float32))


def both_ways(layer, tensors, draw):
    """The outputs and the three gradients, fused and by torch."""
    results = []
    for operator in (lambda x, w, b: run_chain(x, (layer, w, b)), PLAIN[layer]):
        leaves = [tensor.clone().requires_grad_() for tensor in tensors]
        outputs = operator(*leaves)
        upstream = draw(np.random.default_rng(0), *outputs.shape)
        results.append([outputs.detach(), *torch.autograd.grad(outputs, leaves, upstream)])
    return results


def conv_case(rng, weight_shape, draw, count=None):
    filters, channels, kernel_height, kernel_width = weight_shape
    height, width = kernel_height + rng.integers(1, 14), kernel_width + rng.integers(1, 14)
    images = draw(rng, count or rng.integers(1, 40), channels, height, width)
    return images, draw(rng, *weight_shape), draw(rng, filters)


def assert_exact(fused, plain):
    torch.testing.assert_close(fused, plain, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("weight_shape", [*LENET_FILTERS, (7, 1, 2, 3), (2, 50, 1, 5)])
def test_convolution_is_exact_on_whole_numbers_with_ties(weight_shape):
    rng = np.random.default_rng(1)
    for count in (1, 3, 15, 16, 17, 50, *[None] * 10):
        assert_exact(*both_ways(conv_relu_pool, conv_case(rng, weight_shape, whole, count), whole))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_convolution_is_exact_for_generated_filters(seed):
    rng = np.random.default_rng(seed)
    weight_shape = tuple(int(rng.integers(1, most + 1)) for most in (33, 70, 7, 7))
    for _ in range(4):
        assert_exact(*both_ways(conv_relu_pool, conv_case(rng, weight_shape, whole), whole))


@pytest.mark.parametrize("weight_shape", LENET_FILTERS)
def test_convolution_agrees_to_rounding(weight_shape):
    case = conv_case(np.random.default_rng(2), weight_shape, normal, count=20)
    for fused, plain in zip(*both_ways(conv_relu_pool, case, normal), strict=True):
        torch.testing.assert_close(fused, plain, rtol=0, atol=1e-5 * plain.abs().max().item())


def test_a_flat_image_sends_the_gradient_to_the_first_corner():
    case = torch.ones(1, 3, 6, 6), torch.ones(6, 3, 5, 5), torch.zeros(6)
    fused, plain = both_ways(conv_relu_pool, case, lambda _, *shape: torch.ones(shape))
    assert_exact(fused, plain)
    assert fused[1][0, 0].tolist() == [[6.0] * 5 + [0.0]] * 5 + [[0.0] * 6]


@pytest.mark.parametrize("poison", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("poisoned", range(3), ids=["inputs", "weight", "bias"])
@pytest.mark.parametrize("layer", PLAIN)
def test_what_is_not_finite_is_passed_on(layer, poisoned, poison):
    rng = np.random.default_rng(3)
    weight = whole(rng, 6, 3, 5, 5) if layer is conv_relu_pool else whole(rng, 6, 3 * 12 * 12)
    case = whole(rng, 17, 3, 12, 12), weight, whole(rng, 6)
    case[poisoned][tuple(side // 2 for side in case[poisoned].shape)] = poison
    fused, plain = both_ways(layer, case, whole)
    assert_exact(fused[0], plain[0])
    for ours, torchs in zip(fused[1:], plain[1:], strict=True):
        # Torch also multiplies the corners that lost by zero, which makes more NaN.
        finite = torchs.isfinite()
        assert_exact(ours[finite], torchs[finite])
        assert ours.isfinite().all() == finite.all()


@pytest.mark.parametrize("layer", [conv_relu_pool, linear])
def test_a_nan_from_above_reaches_every_gradient(layer):
    weight = torch.ones(6, 3, 5, 5) if layer is conv_relu_pool else torch.ones(6, 3 * 8 * 8)
    case = torch.ones(2, 3, 8, 8), weight, torch.ones(6)
    fused, plain = both_ways(layer, case, lambda _, *shape: torch.full(shape, np.nan))
    assert all(gradient.isnan().any() for gradient in fused[1:])
    assert_exact(fused, plain)


@pytest.mark.parametrize("layer", [linear, linear_relu])
def test_dense_layers_are_exact_on_whole_numbers(layer):
    rng = np.random.default_rng(4)
    for _ in range(30):
        count, width = rng.integers(1, 140, 2)
        shape = rng.integers(1, 20, 3) if rng.random() < 0.5 else rng.integers(1, 200, 1)
        case = whole(rng, count, *shape), whole(rng, width, shape.prod()), whole(rng, width)
        assert_exact(*both_ways(layer, case, whole))


@pytest.mark.parametrize(
    ("layer", "inputs", "weight", "bias"),
    [
        (conv_relu_pool, torch.ones(1, 4, 8, 8), torch.ones(6, 3, 5, 5), torch.ones(6)),
        (conv_relu_pool, torch.ones(1, 3, 8, 5), torch.ones(6, 3, 5, 5), torch.ones(6)),
        (conv_relu_pool, torch.ones(1, 3, 8, 8), torch.ones(6, 3, 5, 5), torch.ones(5)),
        (linear, torch.ones(1, 4), torch.ones(2, 4), None),
        (linear, torch.ones(1, 3), torch.ones(2, 4), torch.ones(2)),
        (linear, torch.ones(1, 4).double(), torch.ones(2, 4), torch.ones(2)),
    ],
)
def test_tensors_that_do_not_fit_are_refused(layer, inputs, weight, bias):
    with pytest.raises(ValueError, match=r"cannot convolve|does not fit|float32"):
        run_chain(inputs, (layer, weight, bias))


def test_a_weight_changed_before_the_backward_pass_is_noticed():
    weight = torch.ones(2, 4, requires_grad=True)
    outputs = run_chain(torch.ones(1, 4), (linear, weight, torch.ones(2)))
    weight.detach().zero_()
    with pytest.raises(RuntimeError, match="inplace"):
        outputs.sum().backward()
