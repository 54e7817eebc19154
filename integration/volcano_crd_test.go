package integration

import (
	"context"
	"os/exec"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/internal/render/objects"
)

// installCRDs serves the CRDs of a directory, to the whole cluster, until the test ends.
func (w *world) installCRDs(dir string) {
	w.Helper()
	w.run(".", "kubectl", "apply", "--server-side", "--filename", dir)
	w.Cleanup(func() {
		// No controller is left to lift finalizers, so the deletion may never complete.
		remove := exec.CommandContext(context.WithoutCancel(w.Context()), "kubectl", "delete", "--wait=false", "--filename", dir)
		if out, err := remove.CombinedOutput(); err != nil {
			w.Errorf("removing the CRDs: %v\n%s", err, out)
		}
	})
	w.eventually("the CRDs are established", func() bool {
		return exec.CommandContext(w.Context(), "kubectl", "wait", "--for=condition=Established", "--filename", dir).Run() == nil
	})
}

// refusesToStart expects a controller to exit for want of a scheduler's CRD.
func (w *world) refusesToStart(scheduler, crd string) {
	w.Helper()
	p := w.launch(scheduler + ": {queues: [ci]}")
	if code := p.wait(); code == 0 {
		w.Error("exit code 0 without the CRD")
	}
	w.contains("the error", p.output.String(), "the config has "+scheduler, "install it, or remove that key", "does not have its CRD", crd)
}

func (w *world) customResources(kind *objects.Kind) dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(w.cluster.Config).Resource(kind.Resource).Namespace(w.namespace)
}

func (w *world) listCustom(kind *objects.Kind) []unstructured.Unstructured {
	list, err := w.customResources(kind).List(w.Context(), metav1.ListOptions{})
	w.must(err)
	return list.Items
}

// awaitCustom returns the namespace's only object of a kind.
func (w *world) awaitCustom(kind *objects.Kind) *unstructured.Unstructured {
	w.Helper()
	var found []unstructured.Unstructured
	w.eventually("there is one "+kind.Name, func() bool {
		found = w.listCustom(kind)
		return len(found) == 1
	})
	return &found[0]
}

// patchCustom merges YAML into the namespace's only object of a kind.
func (w *world) patchCustom(kind *objects.Kind, patch string) {
	w.Helper()
	data, err := yaml.YAMLToJSON([]byte(patch))
	w.must(err)
	strict := metav1.PatchOptions{FieldValidation: metav1.FieldValidationStrict}
	_, err = w.customResources(kind).Patch(w.Context(), w.awaitCustom(kind).GetName(), types.MergePatchType, data, strict)
	w.must(err)
}
