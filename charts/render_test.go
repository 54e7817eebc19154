// Package charts tests what the chart renders. It needs Helm, but no cluster.
package charts

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

const required = "{image: example.com/slipway:1, agentToken: token}"

// release is the input to helm template. Its namespace is "home".
type release struct {
	name   string // "ci" if empty
	values string // on top of the required ones
}

func (r release) template(t *testing.T) (string, error) {
	t.Helper()
	helm, err := tool.Path(t.Context(), tool.Helm)
	must(t, err)
	// Go's test cache sees only the files that the test itself opens.
	must(t, os.CopyFS(filepath.Join(t.TempDir(), "inputs"), os.DirFS("slipway")))
	out, err := exec.CommandContext(t.Context(), helm, "template", cmp.Or(r.name, "ci"), "slipway", "--namespace=home",
		"--values", writeFile(t, required), "--values", writeFile(t, r.values)).CombinedOutput()
	return string(out), err
}

// objects are keyed by "Kind namespace/name".
type objects map[string]map[string]any

func (r release) render(t *testing.T) objects {
	t.Helper()
	out, err := r.template(t)
	if err != nil {
		t.Fatalf("helm template: %v\n%s", err, out)
	}
	all := objects{}
	for document := range strings.SplitSeq(out, "\n---\n") {
		var o unstructured.Unstructured
		must(t, yaml.UnmarshalStrict([]byte(document), &o))
		all[o.GetKind()+" "+o.GetNamespace()+"/"+o.GetName()] = o.Object
	}
	return all
}

// at returns what a JSONPath finds in an object, as kubectl would print it.
func (all objects) at(t *testing.T, key, path string) string {
	t.Helper()
	if all[key] == nil {
		t.Fatalf("there is no %s", key)
	}
	query := jsonpath.New("").AllowMissingKeys(true)
	must(t, query.Parse("{"+path+"}"))
	var found strings.Builder
	must(t, query.Execute(&found, all[key]))
	return found.String()
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file.yaml")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
