# The rest of the values that release 854bea9 documented. Never change this file.
image: registry.example/slipway:frozen
agentStackSecret: frozen-secret
fullnameOverride: frozen-full-name
