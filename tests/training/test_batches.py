from dataclasses import replace

import numpy as np
import pytest

from fedorbit.training.batches import load_batch


@pytest.mark.parametrize("stored", [np.asarray, np.float32, np.asfortranarray])
def test_a_batch_is_the_picked_rows_standardised(samples, stored):
    picks = np.array([7, 0, 7, 149])
    images, labels = load_batch(replace(samples, images=stored(samples.images)), picks)
    expected = (samples.images[samples.rows[picks]] - samples.channel_mean) / samples.channel_std
    np.testing.assert_allclose(images.numpy(), expected.transpose(0, 3, 1, 2), rtol=3e-7)
    assert labels.tolist() == samples.labels[picks].tolist()


@pytest.mark.parametrize("row", [-1, 200])
def test_a_row_outside_the_images_is_refused(samples, row):
    with pytest.raises(IndexError, match="200 images"):
        load_batch(replace(samples, rows=np.array([row])), np.array([0]))
