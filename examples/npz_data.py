"""A data plug-in: `images` (N, height, width, channels) and `labels` from one .npz file.

`labels` are as the task needs them: a class for each image, a mask, or a row of flags or values.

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
        if self.settings.targets == "class":
            names, labels = np.unique(labels, return_inverse=True)
        elif self.settings.targets == "mask":
            names = np.arange(int(labels.max()) + 1)
        else:
            names = np.arange(labels[0].size)
        batch = Batch(images, labels, names=range(len(images)))
        return Contents([str(name) for name in names], [batch])
