# A pretrained ResNet-18 on EuroSAT, of which only small adapters and the head are trained and sent.
# Five satellites in polar orbits over Svalbard, with a Dove's rates and no links between them.
rounds: 3
round_s: 6000
constellation: {planes: 5, per_plane: 1, altitude_km: 500, inclination_deg: 97.4}
ground: {min_elevation_deg: 5, stations: [{name: svalbard, lat_deg: 78.23, lon_deg: 15.41}]}
links: {uplink_mbps: 0.25, downlink_mbps: 160, isl: {topology: none}}
data: {name: eurosat, partition: iid}
model: {name: adapters.py, weights: timm/resnet18.a1_in1k}
training: {optimizer: adamw, learning_rate: 0.002, batch_size: 32, learning_rate_decay: 0.96}
strategy: {name: fedavg-sync, epochs: 1}
evaluation: {every: 3, last_rounds: 1}
