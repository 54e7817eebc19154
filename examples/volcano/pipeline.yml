steps:
  - command: make train
    parallelism: 4
    plugins:
      - kubernetes: {gang: true}
