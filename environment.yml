# redis-server is left out: the course does not need it, and conda-forge lacks it on some systems.
name: mqlearn
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - beautifulsoup4>=4.12
  - click>=8.2
  - httpx>=0.27
  - ipywidgets>=8.1
  - jupyterlab>=4.2
  - lupa
  - matplotlib-base>=3.9
  - numpy>=1.26
  - psutil>=5.9
  - pytest>=8
  - redis-py>=7.1,<8.3
  - simpy>=4.1
  # For the tests.
  - hypothesis>=6.100
  - nbclient>=0.10
  - nbval>=0.11
  - pytest-timeout
  - pytest-xdist
  - pip
  - pip:
      # conda-forge has older versions of these, or none.
      - celery>=5.7
      - dramatiq>=2.2
      - fakeredis>=2.42,<2.43
      - huey>=3.6
      - rq>=3.1
      - saq  # for the tests
      - .
