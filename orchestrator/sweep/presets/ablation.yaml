# FedOrbit in the paper's setting, with one mechanism switched off at a time.
scenario: paper-eurosat
set: {rounds: 100, data.image_size: 32}
grid:
  without:
    nothing: {}
    dark training: {strategy.dark_training: false}
    catch-up epochs: {strategy.catch_up: false}
    class-aware rows: {strategy.class_aware_rows: false}
    magnitude weights: {strategy.magnitude_weights: false}
    quality weights: {strategy.quality_weights: false}
    dampening: {strategy.dampening: false}
    adaptive beta: {strategy.adaptive_beta: false}
seeds: [0, 1, 2]
baseline: {without: nothing}
