steps:
  - label: hardened
    command: id
    image: busybox:1.36
