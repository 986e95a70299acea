# Offline and quick: generated tiles, and enough stations for every orbit to make several passes.
rounds: 60
ground:
  stations:
    - {name: dresden, lat_deg: 51.05, lon_deg: 13.74}
    - {name: hawaii, lat_deg: 19.01, lon_deg: -155.66}
    - {name: singapore, lat_deg: 1.35, lon_deg: 103.82}
links:
  isl: {model: assumed}
data: {name: synthetic}
evaluation: {every: 5}
