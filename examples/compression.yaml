# What codecs cost FedAvg when every model that leaves a spacecraft, or the ground, is coded.
scenario: demo
set:
  rounds: 100
  data: {name: eurosat, image_size: 32}
  strategy: {name: fedavg, epochs: 1}
  evaluation: {every: 100, last_rounds: 5}
grid:
  codec:
    none: {}
    int8: {links.compression: int8, links.isl.compression: int8}
    top_k:
      links.compression: {name: top_k, share: 0.05}
      links.isl.compression: {name: top_k, share: 0.05}
    top_k without feedback:
      links.compression: {name: top_k, share: 0.05, feedback: false}
      links.isl.compression: {name: top_k, share: 0.05, feedback: false}
seeds: [0, 1, 2]
baseline: {codec: none}
