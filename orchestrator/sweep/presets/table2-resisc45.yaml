# One data set of Table II in arXiv 2608.09687, and the control that the paper lacks.
scenario: paper-resisc45
grid:
  data.partition: [dirichlet, pathological]
  strategy.name: [fedavg, fedprox, apfl, ditto, isolated, fedorbit]
seeds: [0]
reference:
  name: paper
  figures:
    - {data.partition: dirichlet, strategy.name: fedavg, personal: 37.3, spread: 10.0}
    - {data.partition: dirichlet, strategy.name: fedprox, personal: 38.1, spread: 9.9}
    - {data.partition: dirichlet, strategy.name: apfl, personal: 32.3, spread: 12.1}
    - {data.partition: dirichlet, strategy.name: ditto, personal: 36.3, spread: 11.6}
    - {data.partition: dirichlet, strategy.name: fedorbit, personal: 54.2, spread: 8.7}
    - {data.partition: pathological, strategy.name: fedavg, personal: 14.8, spread: 53.3}
    - {data.partition: pathological, strategy.name: fedprox, personal: 15.4, spread: 55.4}
    - {data.partition: pathological, strategy.name: apfl, personal: 54.4, spread: 38.4}
    - {data.partition: pathological, strategy.name: ditto, personal: 77.7, spread: 17.6}
    - {data.partition: pathological, strategy.name: fedorbit, personal: 86.3, spread: 8.9}
