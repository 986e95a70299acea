# The paper's setting: sampled access, a permanent backhaul and assumed inter-satellite links.
rounds: 200
links:
  access: sampled
  backhaul: true
  isl: {model: assumed}
data: {name: so2sat}
strategy: {name: fedorbit, tau_max: 191}
evaluation: {convention: paper}
