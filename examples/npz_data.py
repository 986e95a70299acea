"""A data plug-in: `images` (N, height, width, channels) and `labels` (N) from one .npz file.

fedorbit run --set data.name=examples/npz_data.py --set data.path=tiles.npz
"""

import numpy as np

from fedorbit.data.source import Batch, Contents, DataSource


class NpzData(DataSource):
    class Settings(DataSource.Settings):
        images_key: str = "images"
        labels_key: str = "labels"

    def read(self) -> Contents:
        with np.load(self.path) as arrays:
            images, labels = arrays[self.options.images_key], arrays[self.options.labels_key]
        class_names, indices = np.unique(labels, return_inverse=True)
        return Contents([str(name) for name in class_names], [Batch(images, indices)])
