package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

func TestAgentTokenRotatesThoughTheOldIsRevokedFirst(t *testing.T) {
	w := newControlPlaneWorld(t)
	leader := w.start(shortLease)
	standby := w.standBy(shortLease)
	w.rotate("Token", standin.DefaultAgentToken, "bkct_rotated")
	leader.awaitLog("HTTP 401")
	leader.stop()
	standby.awaitLog("waiting for a new one")

	_, err := w.k8s.CoreV1().Secrets(w.namespace).Patch(t.Context(), "buildkite-agent-token", types.MergePatchType,
		[]byte(`{"stringData": {"BUILDKITE_AGENT_TOKEN": "bkct_rotated"}}`), metav1.PatchOptions{})
	w.must(err)
	w.passes(w.step("true", ""))
}

func TestAPITokenRotatesThoughTheOldIsRevokedFirst(t *testing.T) {
	w := newControlPlaneWorld(t)
	w.source = "graphql"
	file := filepath.Join(t.TempDir(), "token")
	p := w.start("buildkite-token-file: " + file)
	w.rotate("Bearer", standin.DefaultAPIToken, "bkua_rotated")
	p.awaitLog("HTTP 401")

	w.must(os.WriteFile(file, []byte("bkua_rotated\n"), 0o600))
	w.passes(w.step("true", ""))
}

// rotate has Buildkite refuse one token, and take another for it.
func (w *world) rotate(scheme, revoked, fresh string) {
	swap := map[string]string{scheme + " " + revoked: scheme + " revoked", scheme + " " + fresh: scheme + " " + revoked}
	rotated := http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if swapped, ok := swap[r.Header.Get("Authorization")]; ok {
			r.Header.Set("Authorization", swapped)
		}
		w.buildkite.ServeHTTP(rw, r)
	})
	w.mux.Handle("/v3/", rotated)
	w.mux.Handle("/graphql", rotated)
}
