steps:
  - command: make train
    priority: 10
    agents: {resource_class: gpu}
