seed: 0
start: '2026-01-01T00:00:00Z'
rounds: 6
round_s: 300.0
constellation:
  pattern: delta
  planes: 2
  per_plane: 2
  altitude_km: 550.0
  inclination_deg: 0.0
  phasing: 1
ground:
  min_elevation_deg: 10.0
  antennas: null
  stations:
  - name: a
    lat_deg: 0.0
    lon_deg: 10.0
    alt_m: 0.0
    min_elevation_deg: null
    antennas: null
  - name: b
    lat_deg: 0.0
    lon_deg: 70.0
    alt_m: 0.0
    min_elevation_deg: null
    antennas: null
  - name: c
    lat_deg: 0.0
    lon_deg: 130.0
    alt_m: 0.0
    min_elevation_deg: null
    antennas: null
links:
  access: windows
  backhaul: false
  uplink_mbps: 5.0e-05
  downlink_mbps: 5.0e-05
  loss: 0.0
  compression: none
  isl:
    model: assumed
    max_range_km: null
    rate_mbps: 100.0
    loss: 0.0
data:
  name: plugins/data/tiles.py
  path: null
  partition: dirichlet
  alpha: 0.5
  image_size: null
  options: {}
model:
  name: plugins/model/linear.py
  options: {}
training:
  batch_size: 64
  learning_rate: 0.01
  learning_rate_decay: 0.998
  momentum: 0.9
  weight_decay: 0.0005
  clip_norm: 1.0
strategy:
  name: fedorbit
  logit_shift: false
  label_smoothing: 0.0
  running_mean: 0.0
  running_mean_gap: 12
  augment: false
  base_epochs: 5
  max_epochs: 10
  dark_epochs: 2
  catch_up_per_round: 0.7
  intra_rounds: 2
  rho: 0.95
  kappa: 0.5
  tau_max: 10
  staleness: age
  dark_training: true
  catch_up: true
  class_aware_rows: true
  magnitude_weights: true
  quality_weights: true
  dampening: true
  adaptive_beta: true
  fixed_beta: 1.0
evaluation:
  every: 10
  last_rounds: 10
compute:
  samples_per_s: 1.0
  wait_s: 120.0
power: null
faults: []
defence:
  orbit: none
  ground: none
  trim: 0.25
recovery:
  grace_s: 120.0
  stall_s: 600.0
