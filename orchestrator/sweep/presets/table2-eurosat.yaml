# One data set of Table II in arXiv 2608.09687, and the control that the paper lacks.
scenario: paper-eurosat
grid:
  data.partition: [dirichlet, pathological]
  strategy.name: [fedavg, fedprox, apfl, ditto, isolated, fedorbit]
seeds: [0]
reference:
  name: paper
  figures:
    - {data.partition: dirichlet, strategy.name: fedavg, personal: 68.7, spread: 28.4}
    - {data.partition: dirichlet, strategy.name: fedprox, personal: 68.5, spread: 31.0}
    - {data.partition: dirichlet, strategy.name: apfl, personal: 60.9, spread: 40.2}
    - {data.partition: dirichlet, strategy.name: ditto, personal: 58.5, spread: 49.0}
    - {data.partition: dirichlet, strategy.name: fedorbit, personal: 76.4, spread: 15.8}
    - {data.partition: pathological, strategy.name: fedavg, personal: 20.0, spread: 78.1}
    - {data.partition: pathological, strategy.name: fedprox, personal: 20.3, spread: 78.2}
    - {data.partition: pathological, strategy.name: apfl, personal: 74.7, spread: 53.9}
    - {data.partition: pathological, strategy.name: ditto, personal: 95.8, spread: 9.7}
    - {data.partition: pathological, strategy.name: fedorbit, personal: 94.9, spread: 12.5}
