name: condt
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint requirements.lock
      - --editable .[dev]
