import numpy as np

from fedorbit.data.source import Batch, Contents, DataSource


class Tiles(DataSource):
    """Whole numbers alone, so that every processor makes the same."""

    def read(self):
        labels = np.arange(160) % 4
        noise = (np.arange(160 * 192).reshape(160, 8, 8, 3) * 7919) % 101
        images = (noise + 40 * labels[:, None, None, None]).astype(np.uint8)
        return Contents(list("abcd"), [Batch(images, labels)])
