package objects

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-ci/slipway/internal/lifecycle"
)

var jobSetKind = &Kind{
	Name: "JobSet", Resource: schema.GroupVersionResource{Group: "jobset.x-k8s.io", Version: "v1alpha2", Resource: "jobsets"},
	empty: func() manifest { return &jobSet{} }, examine: examineJobSet,
}

// jobSet has the fields that a step may set. The others would hand the set to another
// controller, keep it from starting, or leave volumes behind.
type jobSet struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ReplicatedJobs []replicatedJob `json:"replicatedJobs"`
		Network        struct {
			EnableDNSHostnames       *bool  `json:"enableDNSHostnames,omitempty"`
			Subdomain                string `json:"subdomain,omitempty"`
			PublishNotReadyAddresses *bool  `json:"publishNotReadyAddresses,omitempty"`
		} `json:"network"`
		SuccessPolicy json.RawMessage `json:"successPolicy,omitempty"`
		FailurePolicy json.RawMessage `json:"failurePolicy,omitempty"`
		StartupPolicy json.RawMessage `json:"startupPolicy,omitempty"`
		Coordinator   json.RawMessage `json:"coordinator,omitempty"`
	} `json:"spec"`
}

type replicatedJob struct {
	Name      string                  `json:"name"`
	GroupName string                  `json:"groupName,omitempty"`
	Replicas  *int32                  `json:"replicas,omitempty"`
	DependsOn []json.RawMessage       `json:"dependsOn,omitempty"`
	Template  batchv1.JobTemplateSpec `json:"template"`
}

func (s *jobSet) confine(r *reading) {
	// The JobSet controller would reuse any existing Service that is named like the subdomain.
	network := &s.Spec.Network
	subdomain := cmp.Or(network.Subdomain, r.written)
	network.Subdomain = subdomain + r.suffix
	if r.names[reference{serviceKind.Name, subdomain}] != "" {
		r.fault("metadata.name", "JobSet makes its own Service named %s; rename the step's", subdomain)
	}
	if len(s.Spec.ReplicatedJobs) == 0 {
		r.fault("spec.replicatedJobs", "a JobSet needs at least one")
	}
	for i := range s.Spec.ReplicatedJobs {
		job, field := &s.Spec.ReplicatedJobs[i], fmt.Sprintf("spec.replicatedJobs[%d]", i)
		r.own(&job.Template, field+".template.metadata")
		spec := &job.Template.Spec
		if spec.Selector != nil {
			r.fault(field+".template.spec.selector", "Kubernetes makes a Job's selector; remove this")
		}
		// By default a failed worker is not restarted, so that the failure report can name it.
		if spec.Template.Spec.RestartPolicy == "" {
			spec.Template.Spec.RestartPolicy, spec.BackoffLimit = corev1.RestartPolicyNever, cmp.Or(spec.BackoffLimit, new(int32(0)))
		}
		// Pods get stable hostnames only in an indexed Job, which requires completions to be set.
		spec.Completions = cmp.Or(spec.Completions, new(int32(count(spec.Parallelism))))
		s.exportHosts(r, job, field)
	}
}

func (s *jobSet) exportHosts(r *reading, job *replicatedJob, field string) {
	const randomSuffix = len("-abcde")
	replicas, indexes := count(job.Replicas), count(job.Template.Spec.Completions)
	if replicas*indexes > mostPods {
		r.fault(field, "it can have %d pods in all, and has more", mostPods)
		return
	}
	var hosts []string
	for i := range replicas * indexes {
		hostname := fmt.Sprintf("%s-%s-%d-%d", s.Name, job.Name, i/indexes, i%indexes)
		if len(validation.IsDNS1035Label(hostname)) > 0 || len(hostname)+randomSuffix > validation.DNS1035LabelMaxLength {
			r.fault(field+".name", "%.100q cannot be a pod's name; shorten this name or the JobSet's, "+
				"and use only lower-case letters, digits and hyphens", hostname)
			return
		}
		hosts = append(hosts, hostname+"."+s.Spec.Network.Subdomain)
	}
	r.export(strings.Join(hosts, ","), "jobset", r.written, job.Name, "hosts")
}

func (s *jobSet) pods() (pods []Pods) {
	for i := range s.Spec.ReplicatedJobs {
		job := &s.Spec.ReplicatedJobs[i]
		atOnce := min(count(job.Template.Spec.Parallelism), count(job.Template.Spec.Completions))
		path := fmt.Sprintf("spec.replicatedJobs[%d].template.spec.template", i)
		pods = append(pods, Pods{count(job.Replicas) * atOnce, &job.Template.Spec.Template, path})
	}
	return pods
}

type jobSetState struct {
	Spec struct {
		ReplicatedJobs []replicatedJobState `json:"replicatedJobs"`
	} `json:"spec"`
	Status struct {
		Conditions     []metav1.Condition   `json:"conditions"`
		ReplicatedJobs []replicatedJobState `json:"replicatedJobsStatus"`
	} `json:"status"`
}

type replicatedJobState struct {
	Name      string `json:"name"`
	Replicas  int    `json:"replicas"`
	Ready     int    `json:"ready"`
	Succeeded int    `json:"succeeded"`
}

func examineJobSet(u *unstructured.Unstructured) lifecycle.Object {
	s := typed[jobSetState](u)
	if failed := meta.FindStatusCondition(s.Status.Conditions, "Failed"); failed != nil && failed.Status == metav1.ConditionTrue {
		return lifecycle.Object{Failure: failed.Message}
	}
	isBehind := func(wanted replicatedJobState) bool {
		return !slices.ContainsFunc(s.Status.ReplicatedJobs, func(j replicatedJobState) bool {
			return j.Name == wanted.Name && j.Ready+j.Succeeded >= wanted.Replicas
		})
	}
	completed := meta.IsStatusConditionTrue(s.Status.Conditions, "Completed")
	return lifecycle.Object{Ready: completed || !slices.ContainsFunc(s.Spec.ReplicatedJobs, isBehind)}
}
