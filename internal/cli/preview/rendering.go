package preview

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/pipeline"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/util/redact"
)

// rendering is the output of `slipway render`.
type rendering struct {
	isSummary bool
	writer    interface {
		io.Writer
		Flush() error
	}
	err error // the first error of add
}

func newRendering(w io.Writer, isSummary bool) *rendering {
	r := &rendering{isSummary: isSummary, writer: bufio.NewWriter(w)}
	if isSummary {
		r.writer = tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		r.row("STEP", "CONTAINER", "ROLE", "IMAGE", "CPU", "MEMORY")
	}
	return r
}

func (r *rendering) add(step *pipeline.Step, name string, result render.Result) error {
	if r.isSummary {
		r.summarize(step, name, result)
		return nil
	}
	documents := []runtime.Object{result.Job}
	for _, o := range result.Group.Objects {
		documents = append(documents, o.Unstructured())
	}
	for _, document := range documents {
		text, err := yaml.Marshal(document)
		if err != nil {
			return fmt.Errorf("encoding the Job of %s: %w", step.Path, err)
		}
		_, err = fmt.Fprintf(r.writer, "---\n# %s: %q\n%s", redact.Line(step.Path), name, strings.TrimSuffix(string(text), "status: {}\n"))
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *rendering) summarize(step *pipeline.Step, name string, result render.Result) {
	name = fmt.Sprintf("%.40s", name)
	if step.Parallelism > 1 {
		name += fmt.Sprintf(" (x%d)", step.Parallelism)
	}
	add := func(container, role string, c corev1.Container) {
		r.row(name, container, role, c.Image, size(c.Resources, corev1.ResourceCPU), size(c.Resources, corev1.ResourceMemory))
		name = ""
	}
	pod, workers := result.Job.Spec.Template.Spec, kubejob.Read(result.Job).Workers
	for _, c := range pod.Containers {
		switch {
		case c.Name == kubejob.AgentContainer || c.Name == kubejob.CheckoutContainer:
			add(c.Name, c.Name, c)
		case slices.Contains(workers, c.Name):
			add(c.Name, "command", c)
		default:
			add(c.Name, "other", c)
		}
	}
	for _, c := range pod.InitContainers {
		if c.RestartPolicy != nil {
			add(c.Name, "sidecar", c)
		} else {
			add(c.Name, "init", c)
		}
	}
	if pod.Resources != nil {
		add("-", "whole pod", corev1.Container{Image: "-", Resources: *pod.Resources})
	}
	for _, o := range result.Group.Objects {
		for _, pods := range o.Pods() {
			for _, c := range pods.Template.Spec.Containers {
				add(c.Name, fmt.Sprintf("%s (x%d)", o, pods.Count), c)
			}
		}
	}
}

// size is a request, and then any limit.
func size(resources corev1.ResourceRequirements, name corev1.ResourceName) string {
	var request string
	if amount, isSet := resources.Requests[name]; isSet {
		request = amount.String()
	}
	if limit, isSet := resources.Limits[name]; isSet {
		return cmp.Or(request, limit.String()) + ", limit " + limit.String()
	}
	return cmp.Or(request, "-")
}

func (r *rendering) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(redact.Line(cell), "\t", " ")
	}
	fmt.Fprintln(r.writer, strings.Join(cells, "\t")) // a tabwriter buffers all rows, and Flush reports the error
}
