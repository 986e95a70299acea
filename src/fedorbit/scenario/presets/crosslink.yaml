# The paper's satellites and station, with only the links that are really in sight, for 8 hours.
rounds: 96
links:
  isl: {topology: in_sight}
data: {name: eurosat, image_size: 32}
strategy: {name: fedcontact, clients: satellites, pacing: arrivals}
# Stands for a heavier model on a small processor.
compute: {samples_per_s: 4}
evaluation: {every: 6, last_rounds: 1}
