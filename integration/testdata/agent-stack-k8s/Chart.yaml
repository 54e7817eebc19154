apiVersion: v2
name: agent-stack-k8s
description: A stand-in with the object names, selector and defaults of agent-stack-k8s, to upgrade from
version: 0.47.0
