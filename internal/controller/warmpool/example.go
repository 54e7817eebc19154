package warmpool

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/tags"
	"github.com/slipway-ci/slipway/internal/pipeline"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

func nameOf(entry api.WarmPods) string { return cmp.Or(entry.Name, "default") }

// example is a job of the kind that an entry's pods are for. Its Queue is empty
// if any will do. It has no UUID, and only the tag that the informers may select by.
func example(cfg *api.Config, entry api.WarmPods) (*api.Job, error) {
	step, err := readStep(entry.Step)
	if err != nil {
		return nil, err
	}
	served, asked := cfg.QueueNames(), tags.Parse(step.Tags)
	job := &api.Job{Queue: cmp.Or(entry.Queue, asked[tags.Queue]), Env: step.Env}
	if job.Queue == "" && len(served) == 1 {
		job.Queue = served[0]
	}
	if queue := cmp.Or(job.Queue, served[0]); queue != "" {
		job.Tags = append(job.Tags, tags.Queue+"="+queue)
	}
	if class := cmp.Or(entry.ResourceClass, asked[tags.ResourceClass]); class != "" {
		job.Tags = append(job.Tags, tags.ResourceClass+"="+class)
	}
	return job, nil
}

// readStep reads an example as an upload would, so that one pasted from a pipeline gives the same pod.
func readStep(written json.RawMessage) (pipeline.Job, error) {
	var given map[string]json.RawMessage
	_ = json.Unmarshal(written, &given) // there may be none, and it was checked to be keys and values
	attributes := map[string]json.RawMessage{}
	maps.Copy(attributes, given)
	delete(attributes, "commands")
	attributes["command"] = json.RawMessage(`"true"`)
	text, _ := json.Marshal([]map[string]json.RawMessage{attributes}) // it was just decoded

	documents, err := pipeline.Parse(text, nil)
	if err != nil || documents[0].Steps[0].Kind != pipeline.Command {
		return pipeline.Job{}, cmp.Or(err, errors.New("expected a command step"))
	}
	p := documents[0]
	return p.Job(&p.Steps[0], 0), p.Steps[0].UnknownAttributes().Err()
}

// CheckConfig finds a budget that cannot be meant, and the entries of warm-pods whose pods could never be made or used.
func CheckConfig(cfg *api.Config) (problems decode.Problems) {
	if cfg.WarmBudget != nil {
		problems = checkBudget(*cfg.WarmBudget)
	}
	problems = append(problems, checkRegistries(cfg.WarmRegistries)...)
	var names []string
	for i, entry := range cfg.WarmPods {
		path, name := fmt.Sprintf("warm-pods[%d]", i), nameOf(entry)
		if slices.Contains(names, name) {
			problems.Addf(path+".name", "two shapes are named %q; give each its own name", name)
		} else if len(validation.IsDNS1123Label(name)) > 0 {
			problems.Addf(path+".name", "%.80q cannot be used; use at most 63 lower-case letters, digits and hyphens", name)
		}
		names = append(names, name)
		problems = append(problems, checkEntry(cfg, path, entry)...)
	}
	return problems
}

func checkBudget(budget api.WarmBudget) (problems decode.Problems) {
	if budget == (api.WarmBudget{}) {
		problems.Addf("warm-budget", "it has no valid limit; give pods, cpu or memory, as in {pods: 20}")
	}
	if cpu := budget.CPU; cpu != nil && (cpu.Sign() < 0 || cpu.CmpInt64(1_000_000) >= 0 || cpu.Format == resource.BinarySI) {
		problems.Addf("warm-budget.cpu", "expected a number of cores, such as 32, found %s", cpu)
	}
	if memory := budget.Memory; memory != nil && !memory.IsZero() && memory.CmpInt64(1<<20) < 0 {
		problems.Addf("warm-budget.memory", "expected a size with its unit, such as 64Gi, found %s", memory)
	}
	return problems
}

func checkRegistries(registries []api.WarmRegistry) (problems decode.Problems) {
	for i, registry := range registries {
		path := fmt.Sprintf("warm-registries[%d]", i)
		if named, err := reference.ParseNormalizedNamed(registry.Host + "/team/app"); err != nil || reference.Domain(named) != registry.Host {
			problems.Addf(path+".host", "expected a host such as docker.io or registry.example.com:5000, found %.80q", registry.Host)
		}
		mirror, err := url.Parse(registry.Mirror)
		isValid := err == nil && (mirror.Scheme == "http" || mirror.Scheme == "https") && mirror.Host != "" && mirror.User == nil
		if registry.Mirror != "" && !isValid {
			problems.Addf(path+".mirror", "expected an http or https URL without credentials, such as https://mirror.example.com")
		}
	}
	return problems
}

func checkEntry(cfg *api.Config, path string, entry api.WarmPods) (problems decode.Problems) {
	job, err := example(cfg, entry)
	if err == nil {
		if served := cfg.QueueNames(); job.Queue != "" && !slices.Contains(served, job.Queue) && !slices.Contains(served, "") {
			problems.Addf(path+".queue", "queue %.80q is not served; choose from %q", job.Queue, served)
		}
		err = dryRun(cfg, job)
	}
	found, ok := errors.AsType[decode.Problems](err)
	if !ok && err != nil {
		problems.Addf(path+".step", "%v", err)
	}
	for _, p := range found {
		if p.Path == "agents.resource_class" && entry.ResourceClass != "" {
			problems.Addf(path+".resource-class", "%s", strings.TrimSuffix(p.Message, "; remove the tag"))
		} else {
			problems.Addf(path+".step."+strings.TrimPrefix(p.Path, "steps[0]."), "%s", p.Message)
		}
	}
	return problems
}

// dryRun passes a step that starts from a PodTemplate, which only the cluster can supply.
func dryRun(cfg *api.Config, job *api.Job) error {
	usesTemplate := false
	_, err := render.ExampleShape(render.Input{Config: cfg, Job: job, Template: func(string) (*corev1.PodSpec, error) {
		usesTemplate = true
		return nil, nil
	}})
	if usesTemplate {
		return nil
	}
	return err
}
