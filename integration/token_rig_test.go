package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

const waitingForToken = "Waiting for a job acquisition token"

// passesOnJobToken waits for a job to pass with one agent, which registered with the job's own token.
func (w *world) passesOnJobToken(uuid string, texts ...string) standin.Job {
	w.Helper()
	job := w.passes(uuid, texts...)
	if len(job.Acquires) != 1 || !job.Acquires[0].JobToken {
		w.Errorf("job %s had the agents %+v, want one with a job token", uuid, job.Acquires)
	}
	return job
}

// ticketOf returns the Secret of a job's first Job, or nil.
func (w *world) ticketOf(uuid string) *corev1.Secret {
	secret, err := w.k8s.CoreV1().Secrets(w.namespace).Get(w.Context(), kubejob.TicketSecret("buildkite-"+uuid), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	w.must(err)
	return secret
}

// withholdTokens answers requests for tokens with a status, or for 200 with not_issued, until restore is called.
func (w *world) withholdTokens(status int) (restore func()) {
	var restored atomic.Bool
	w.mux.HandleFunc("POST /v3/stacks/{stack}/job-acquisition-tokens", func(rw http.ResponseWriter, r *http.Request) {
		if restored.Load() {
			w.buildkite.ServeHTTP(rw, r)
			return
		}
		var asked map[string]any
		_ = json.NewDecoder(r.Body).Decode(&asked) // the stand-in judges it once tokens are back
		rw.Header().Set("Content-Type", "application/json")
		rw.WriteHeader(status)
		_ = json.NewEncoder(rw).Encode(map[string]any{"message": "withheld", "job_acquisition_tokens": []any{}, "not_issued": asked["job_uuids"]})
	})
	return func() { restored.Store(true) }
}

// acquireElsewhere has an agent outside the cluster take a job, and keep it.
func (w *world) acquireElsewhere(uuid string) {
	token := standin.DefaultAgentToken
	for _, line := range []string{"POST /v3/register", "POST /v3/connect", "PUT /v3/jobs/" + uuid + "/acquire"} {
		method, path, _ := strings.Cut(line, " ")
		request, err := http.NewRequestWithContext(w.Context(), method, w.url+path, strings.NewReader("{}"))
		w.must(err)
		request.Header = http.Header{"Authorization": {"Token " + token}, "Content-Type": {"application/json"}}
		reply, err := http.DefaultClient.Do(request)
		w.must(err)
		w.must(json.NewDecoder(reply.Body).Decode(&struct {
			Token *string `json:"access_token"`
		}{&token}))
		w.must(reply.Body.Close())
		if reply.StatusCode != http.StatusOK {
			w.Fatalf("%s: %s", line, reply.Status)
		}
	}
}

// tokenWrites returns the writes so far by which a token could reach a pod.
func (t *tap) tokenWrites() []string {
	return slices.DeleteFunc(slices.Concat(t.seen("/secrets"), t.seen("/pods/"), t.seen("/job-acquisition-tokens")), func(r string) bool {
		return isRead(r) || strings.Contains(r, "dryRun=")
	})
}

// mountersOf names the containers that mount a Secret.
func mountersOf(pod corev1.PodSpec, secret string) (names []string) {
	holdsIt := func(m corev1.VolumeMount) bool {
		return slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool {
			return v.Name == m.Name && strings.Contains(fmt.Sprint(&v), secret)
		})
	}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		if slices.ContainsFunc(c.VolumeMounts, holdsIt) {
			names = append(names, c.Name)
		}
	}
	return names
}
