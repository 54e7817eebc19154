package integration

import (
	"strings"
	"testing"
)

// alwaysSetVariables are those that Buildkite's documentation gives every job, without the prefix BUILDKITE_.
const alwaysSetVariables = `AGENT_ID AGENT_NAME AGENT_META_DATA_QUEUE ARTIFACT_PATHS BRANCH BUILD_AUTHOR BUILD_AUTHOR_EMAIL BUILD_CREATOR
	BUILD_CREATOR_EMAIL BUILD_CREATOR_TEAMS BUILD_ID BUILD_NUMBER BUILD_URL CLUSTER_ID CLUSTER_NAME COMMAND COMMIT COMPUTE_TYPE JOB_ID
	LABEL MESSAGE ORGANIZATION_ID ORGANIZATION_SLUG PIPELINE_DEFAULT_BRANCH PIPELINE_ID PIPELINE_NAME PIPELINE_PROVIDER PIPELINE_SLUG
	PIPELINE_TEAMS PULL_REQUEST PULL_REQUEST_BASE_BRANCH PULL_REQUEST_LABELS PULL_REQUEST_REPO REBUILT_FROM_BUILD_ID
	REBUILT_FROM_BUILD_NUMBER REPO RETRY_COUNT SOURCE STEP_ID STEP_KEY TAG TIMEOUT TRIGGERED_FROM_BUILD_ID TRIGGERED_FROM_BUILD_NUMBER
	TRIGGERED_FROM_BUILD_PIPELINE_SLUG`

func TestLocalSetsBuildkiteVariables(t *testing.T) {
	w := newWorld(t)
	config := w.localFile("resource-classes: {builder: {only: [images]}}")
	p := w.local(`
- command: set -u; true $$BUILDKITE_`+strings.Join(strings.Fields(alwaysSetVariables), " $$BUILDKITE_")+`
  agents: {resource_class: builder}
- block: Release
  fields: [{text: Name, key: name, default: dolphin}]
- group: Deploy
  key: deploy
  steps:
    - label: current syntax
      concurrency: {limit: 1, group: deploy}
      timeout: 5
      artifacts: out.txt
      plugin: {kubernetes: {podSpecPatch: {containers: [{name: container-0, env: [{name: FROM_PLUGIN, value: patched}]}]}}}
      checkout: {submodules: false}
      if: build.scm.committer.name != null
      command: |
        touch out.txt
        echo "$$BUILDKITE_PIPELINE_NAME #$$BUILDKITE_BUILD_NUMBER $$BUILDKITE_GROUP_KEY $$BUILDKITE_TIMEOUT $$FROM_PLUGIN"
        echo "submodules=$$BUILDKITE_GIT_SUBMODULES name=$$(buildkite-agent meta-data get name)"
        test "$BUILDKITE_BUILD_ID" = "$$BUILDKITE_BUILD_ID"
`, "--config", config, "--unblock", "--artifacts", t.TempDir(),
		"--env", "BUILDKITE_PIPELINE_SLUG=images", "--env", "BUILDKITE_BUILD_NUMBER=42")
	if code := p.wait(); code != 0 {
		t.Fatalf("exit code %d", code)
	}
	w.contains("the output", p.output.String(),
		"images #42 deploy 5 patched", "submodules=false name=dolphin", "Artifacts are in", "The build passed")
}
