package integration

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
)

// Its pod has that release's gate, which waits for a token from this one.
func TestJobThatAnEarlierReleaseCreatedIsSeenThrough(t *testing.T) {
	t.Parallel()
	for _, release := range []string{"854bea9", "0d57e4d"} {
		t.Run(release, func(t *testing.T) { newWorld(t).runJobOfRelease(release) })
	}
}

func (w *world) runJobOfRelease(release string) {
	uuid := w.step("cat hello.txt", "")
	placeholders := strings.NewReplacer("THE-UUID", uuid, "THE-BUILDKITE", w.url, "THE-IMAGE", image.Agent)
	stored := placeholders.Replace(w.read("testdata/" + release + "-job.yaml"))
	var job batchv1.Job
	w.must(yaml.UnmarshalStrict([]byte(stored), &job))
	_, err := w.k8s.BatchV1().Jobs(w.namespace).Create(w.Context(), &job, metav1.CreateOptions{})
	w.must(err)
	w.awaitRunning(uuid, kubejob.AgentContainer)

	w.start(quickChecks)
	w.passesOnJobToken(uuid, greeting)
	w.eventually("its one Job is closed", func() bool {
		jobs := w.jobsOf(uuid)
		return len(jobs) == 1 && kubejob.Read(&jobs[0]).Outcome == kubejob.Closed
	})
}
