label: 10% BC
conditioning: bc.py:NoReturn
sampler: best.py:BestEpisodes
settings:
  options: {fraction: 0.1}
