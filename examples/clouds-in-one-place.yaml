# The model, data and optimiser of the preset `clouds`, with all the tiles on one satellite.
rounds: 20
constellation: {planes: 1, per_plane: 1}
links: {isl: {topology: none}}
task: {name: segmentation}
data: {name: folder, image_size: 64, partition: iid}
model: {name: unet}
training: {optimizer: adamw, learning_rate: 0.003, schedule: cosine, batch_size: 16}
strategy: {name: isolated, epochs: 1, augment: true}
evaluation: {every: 5, last_rounds: 1}
