// Package api is what Slipway speaks: its [Config], and a [Client] for
// Buildkite that works alike over the Stacks API and GraphQL.
package api
