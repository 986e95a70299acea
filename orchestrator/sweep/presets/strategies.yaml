# Every strategy on real contacts, then some with FedContact's settings, a backhaul or
# augmentation, and last FedContact with one part off at a time. Each is scored on the models that
# are on board. The asynchronous three and fedavg-sync are paced by arrivals, the rest by rounds.
scenario: eurosat
set:
  evaluation: {every: 5, convention: on_board, target: {general: 70}}
grid:
  method:
    fedcontact: {strategy.name: fedcontact}
    fedorbit: {strategy.name: fedorbit}
    apfl: {strategy.name: apfl}
    ditto: {strategy.name: ditto}
    isolated: {strategy.name: isolated}
    fedavg: {strategy.name: fedavg}
    fedavg-sync: {strategy.name: fedavg-sync}
    fedprox: {strategy.name: fedprox}
    fedasync: {strategy.name: fedasync}
    fedbuff: {strategy.name: fedbuff}
    fedsat: {strategy.name: fedsat}
    fedorbit, shift and mean: {strategy: {name: fedorbit, logit_shift: true, running_mean: 0.8}}
    isolated, shift and mean: {strategy: {name: isolated, logit_shift: true, running_mean: 0.8}}
    fedavg, shift and mean: {strategy: {name: fedavg, logit_shift: true, running_mean: 0.8}}
    fedorbit, shift, mean and smoothing:
      strategy: {name: fedorbit, logit_shift: true, running_mean: 0.8, label_smoothing: 0.15}
    fedorbit, with a backhaul: {strategy.name: fedorbit, links.backhaul: true}
    fedorbit, augmented: {strategy: {name: fedorbit, augment: true}}
    fedcontact, augmented: {strategy: {name: fedcontact, augment: true}}
    fedcontact, no position decay: {strategy: {name: fedcontact, position_decay: 0}}
    fedcontact, no smoothing: {strategy: {name: fedcontact, label_smoothing: 0}}
    fedcontact, no ground momentum: {strategy: {name: fedcontact, ground_momentum: 0}}
seeds: [0]
