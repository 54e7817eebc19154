package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

// withEnv is the config that gives the agent and the command these variables, each as NAME=value.
func withEnv(env ...string) string {
	var entries []string
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		entries = append(entries, fmt.Sprintf("{name: %s, value: %q}", name, value))
	}
	list := "[" + strings.Join(entries, ", ") + "]"
	return "pod-spec-patch: {containers: [{name: agent, env: " + list + "}, {name: container-0, env: " + list + "}]}\n"
}

func TestEitherSpellingOfTracingExportsSpans(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]string{
		"v3": "  tracing-backend: opentelemetry\n  tracing-service-name: our-builds\n",
		"v4": "  opentelemetry-tracing: true\n  telemetry-service-name: our-builds\n",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			var spans output
			collector := w.serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&spans, r.Body) }))
			exporter := withEnv("OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf", "OTEL_EXPORTER_OTLP_ENDPOINT="+collector)
			w.start(skipCheckout + exporter + "agent-config:\n" + options)
			w.passes(w.step("true", ""))
			w.eventually("a span names the service", func() bool { return strings.Contains(spans.String(), "our-builds") })
		})
	}
}

// serveKMS answers the two calls of AWS KMS that the agent makes, and returns the env that leads to it.
func (w *world) serveKMS() []string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	w.must(err)
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	w.must(err)
	url := w.serve(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		var request struct{ Message []byte }
		_ = json.NewDecoder(r.Body).Decode(&request) // only Sign has a message
		signature, _ := ecdsa.SignASN1(rand.Reader, key, request.Message)
		_ = json.NewEncoder(rw).Encode(struct {
			KeyID                string `json:"KeyId"`
			KeySpec, KeyUsage    string
			SigningAlgorithms    []string
			PublicKey, Signature []byte
		}{"arn:aws:kms:us-east-1:111122223333:key/ci", "ECC_NIST_P256", "SIGN_VERIFY", []string{"ECDSA_SHA_256"}, public, signature})
	}))
	return []string{
		"AWS_ENDPOINT_URL=" + url, "AWS_REGION=us-east-1",
		"AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=made-up", "AWS_EC2_METADATA_DISABLED=true",
	}
}

func TestKMSKeySignsAndVerifies(t *testing.T) {
	w := newWorld(t)
	env, dir := w.serveKMS(), t.TempDir()
	w.start(withEnv(env...) + "agent-config:\n  signing-aws-kms-key: alias/ci\n")

	const command = "echo 'steps: [{command: x}]' | buildkite-agent pipeline upload --dry-run"
	w.must(os.WriteFile(filepath.Join(dir, "pipeline.yml"), fmt.Appendf(nil, "steps: [{command: %q}]", command), 0o600))
	sign := append(slices.Clone(env),
		w.getAgentBinary(), "tool", "sign", "--signing-aws-kms-key", "alias/ci", "--repo", w.url+"/repo.git", "pipeline.yml")
	var signed struct{ Steps []json.RawMessage }
	w.must(yaml.Unmarshal([]byte(w.run(dir, "env", sign...)), &signed))

	genuine, unsigned := w.queue(standin.JobSpec{Command: command, Step: signed.Steps[0]}), w.step("true", "")
	w.passes(genuine, "signed_fields")
	if job := w.endsWith(unsigned, -1); job.SignalReason != "signature_rejected" {
		t.Errorf("the unsigned job ended with reason %q", job.SignalReason)
	}
}
