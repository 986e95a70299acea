# Nine satellites to a plane: the fewest that can see their neighbours at 550 km.
rounds: 60
constellation: {planes: 5, per_plane: 9}
ground:
  stations:
    - {name: dresden, lat_deg: 51.05, lon_deg: 13.74}
    - {name: hawaii, lat_deg: 19.01, lon_deg: -155.66}
    - {name: singapore, lat_deg: 1.35, lon_deg: 103.82}
data: {name: synthetic}
evaluation: {every: 5}
