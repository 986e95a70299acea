# One data set of Table II in arXiv 2608.09687, and the control that the paper lacks.
scenario: paper-so2sat
grid:
  data.partition: [dirichlet, pathological]
  strategy.name: [fedavg, fedprox, apfl, ditto, isolated, fedorbit]
seeds: [0]
reference:
  name: paper
  figures:
    - {data.partition: dirichlet, strategy.name: fedavg, personal: 38.9, spread: 26.1}
    - {data.partition: dirichlet, strategy.name: fedprox, personal: 39.1, spread: 27.9}
    - {data.partition: dirichlet, strategy.name: apfl, personal: 39.9, spread: 31.6}
    - {data.partition: dirichlet, strategy.name: ditto, personal: 35.7, spread: 32.6}
    - {data.partition: dirichlet, strategy.name: fedorbit, personal: 50.9, spread: 24.7}
    - {data.partition: pathological, strategy.name: fedavg, personal: 16.9, spread: 68.2}
    - {data.partition: pathological, strategy.name: fedprox, personal: 16.9, spread: 68.4}
    - {data.partition: pathological, strategy.name: apfl, personal: 40.7, spread: 70.2}
    - {data.partition: pathological, strategy.name: ditto, personal: 84.0, spread: 17.6}
    - {data.partition: pathological, strategy.name: fedorbit, personal: 86.9, spread: 15.8}
