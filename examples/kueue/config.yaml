# Jobs of the gpu class go through Kueue's LocalQueue ci-gpu.
resource-classes:
  gpu:
    resource:
      limits: {nvidia.com/gpu: 1}
kueue:
  queues:
    - {name: ci-gpu, resource-class: gpu}
  priority-classes:
    - {name: ci-urgent, min-priority: 10}
