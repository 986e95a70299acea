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
  forecast_s: 86400.0
  isl:
    topology: ring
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
  name: fedbuff
  logit_shift: false
  label_smoothing: 0.0
  running_mean: 0.0
  running_mean_gap: 12
  augment: false
  clients: satellites
  pacing: arrivals
  interval_s: 300.0
  epochs: 5
  staleness_exponent: 0.5
  buffer_size: 2
  ground_rate: 1.0
evaluation:
  every: 10
  last_rounds: 10
  convention: on_board
  target:
    general: 20.0
  stop_at_target: false
compute:
  samples_per_s: 1.0
  least_training_s: 1.0
  wait_s: 120.0
power:
  capacity_wh: 40.0
  first_charge_ratio: 0.8
  floor_ratio: 0.3
  resume_ratio: null
  solar_w: 15.0
  idle_w: 4.0
  training_w: 10.0
  radio_w: 8.0
faults:
- kind: crash
  target: sat-1-1
  at_s: 1700.0
  duration_s: 200.0
  rate: null
  origin: scenario
defence:
  orbit: none
  ground: none
  trim: 0.25
recovery:
  grace_s: 120.0
  stall_s: 600.0
