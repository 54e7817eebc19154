//go:build extended

package integration

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	registration "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

// addonLabel marks the namespaces that an addon's webhooks cover. They fail
// closed, which would stop other tests' pods whenever the addon is down.
const addonLabel = "test.slipway.ci/addon"

// addon is another project's controller, run as a process on the sandbox's loopback.
type addon struct {
	program string
	certDir string
	caPEM   []byte
	port    string
	client  *http.Client // trusts its certificate
}

// installAddon installs a controller's CRDs and webhooks until the test ends.
func (w *world) installAddon(t tool.Tool) *addon {
	a := &addon{program: w.tool(t), certDir: w.TempDir(), port: w.freePort()}
	manifests := filepath.Join(filepath.Dir(a.program), tool.ManifestsDir)
	w.installCRDs(filepath.Join(manifests, "crd", "bases"))
	a.borrowCertificate(w)
	for document := range strings.SplitSeq(w.read(manifests, "webhook", "manifests.yaml"), "---\n") {
		if document != "" {
			a.registerWebhooks(w, document)
		}
	}
	return a
}

// borrowCertificate takes httptest's, which is for 127.0.0.1.
func (a *addon) borrowCertificate(w *world) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	w.must(err)
	a.client, a.caPEM = server.Client(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	w.must(os.WriteFile(filepath.Join(a.certDir, "tls.crt"), a.caPEM, 0o600))
	w.must(os.WriteFile(filepath.Join(a.certDir, "tls.key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}

func (a *addon) registerWebhooks(w *world, document string) {
	var config registration.MutatingWebhookConfiguration // which has every field of a validating one
	w.must(yaml.Unmarshal([]byte(document), &config))
	config.Name = a.name() + "-" + config.Name
	for i := range config.Webhooks {
		hook := &config.Webhooks[i]
		hook.ClientConfig = registration.WebhookClientConfig{URL: new(a.url() + *hook.ClientConfig.Service.Path), CABundle: a.caPEM}
		hook.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{addonLabel: a.name()}}
	}
	manifest, err := yaml.Marshal(config)
	w.must(err)
	file := w.localFile(string(manifest))
	w.run(".", "kubectl", "create", "--filename", file)
	w.Cleanup(func() {
		w.must(exec.CommandContext(context.WithoutCancel(w.Context()), "kubectl", "delete", "--filename", file).Run())
	})
}

func (a *addon) name() string { return filepath.Base(a.program) }

func (a *addon) url() string { return "https://127.0.0.1:" + a.port }

// configFile adds to config the settings that JobSet and Kueue have in common.
func (a *addon) configFile(w *world, config string) string {
	return w.localFile(config + fmt.Sprintf(`
kind: Configuration
leaderElection: {leaderElect: false}
internalCertManagement: {enable: false}
metrics: {bindAddress: "0"}
health: {healthProbeBindAddress: "0"}
webhook: {host: 127.0.0.1, port: %s, certDir: %q}
`, a.port, a.certDir))
}

// run keeps a command running until the test ends, and waits until it serves the webhook at path.
func (a *addon) run(w *world, path string, command ...string) {
	w.startProcess(a.name(), exec.Command(command[0], command[1:]...)).awaitLog("Starting workers")
	w.eventually(a.name()+" serves its webhooks", func() bool {
		response, err := a.client.Get(a.url() + path)
		return err == nil && response.Body.Close() == nil && response.StatusCode != http.StatusNotFound
	})
}

// cover has the addon's webhooks apply to the world's namespace.
func (a *addon) cover(w *world) *world {
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: %q}}}`, addonLabel, a.name())
	_, err := w.k8s.CoreV1().Namespaces().Patch(w.Context(), w.namespace, types.MergePatchType, patch, metav1.PatchOptions{})
	w.must(err)
	return w
}
