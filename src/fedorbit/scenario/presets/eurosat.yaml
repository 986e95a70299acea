# EuroSAT on real contact windows at the paper's station, with no backhaul.
links:
  isl: {model: assumed}
data: {name: eurosat}
