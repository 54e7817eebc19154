# Every job goes through Volcano's queue ci. A gang is one PodGroup.
gangs: true
volcano:
  queues: [ci]
