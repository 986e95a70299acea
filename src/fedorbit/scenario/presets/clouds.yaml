# Cloud segmentation on SPARCS, with whole scenes dealt to 20 satellites in polar orbits that have
# no links to each other. Set data.path to the tiles.
rounds: 20
round_s: 6000
constellation: {altitude_km: 705, inclination_deg: 98.2}
ground:
  stations:
    - {name: svalbard, lat_deg: 78.23, lon_deg: 15.41}
    - {name: troll, lat_deg: -72.01, lon_deg: 2.53}
links:
  isl: {topology: none}
task: {name: segmentation}
data: {name: folder, image_size: 64, partition: column}
model: {name: unet}
training: {optimizer: adamw, learning_rate: 0.003, schedule: cosine, batch_size: 8}
strategy: {name: fedavg-sync, epochs: 2, augment: true}
evaluation: {every: 5, last_rounds: 1}
