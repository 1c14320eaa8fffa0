label: DT+FiLM
conditioning: film.py:FiLM
settings:
  options: {hidden: 64}
