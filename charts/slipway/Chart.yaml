apiVersion: v2
name: slipway
description: Runs the jobs queued in Buildkite as Kubernetes Jobs
type: application
# make dist stamps the release's version on the packaged chart.
version: 0.0.0
appVersion: devel
kubeVersion: ">=1.29.0-0"
home: https://github.com/slipway-ci/slipway
