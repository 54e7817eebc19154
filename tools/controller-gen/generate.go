// Package generate makes the PodGroup CRD that the integration tests install:
//
//	go generate -C tools/controller-gen
//
// It is a module of its own, so that neither the product nor `make lint` builds any of this.
package generate

import _ "volcano.sh/apis/pkg/apis/scheduling/v1beta1" // keeps the types in go.mod

//go:generate go tool controller-gen crd:maxDescLen=0 paths=volcano.sh/apis/pkg/apis/scheduling/v1beta1 output:crd:dir=../../integration/testdata/volcano
//go:generate rm ../../integration/testdata/volcano/scheduling.volcano.sh_queues.yaml
