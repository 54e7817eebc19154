package render

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// largestGang is the most jobs that can be reserved in one call, and created before that reservation lapses.
const largestGang = 256

// Gang is a job's place among the parallel jobs of its step.
type Gang struct {
	// Name is the same for all of them, in every cluster and for every retry.
	Name       string
	Rank, Size int
	// Retried is set if the job is a retry on Buildkite, which the others may not have.
	Retried bool
}

func (g *Gang) hostname(rank int) string { return g.Name + "-" + strconv.Itoa(rank) }

func (d *draft) readGang() error {
	env, topology := d.Job.Env, d.plugin.GangTopology
	size, sizeErr := strconv.Atoi(cmp.Or(env["BUILDKITE_PARALLEL_JOB_COUNT"], "1"))
	rank, rankErr := strconv.Atoi(cmp.Or(env["BUILDKITE_PARALLEL_JOB"], "0"))
	switch {
	case !d.plugin.Gang && topology != nil:
		return problem("kubernetes.gangTopology", "only a gang has a topology; set gang: true, or remove this")
	case !d.plugin.Gang:
		return nil
	case !d.Config.Gangs:
		return notOffered("kubernetes.gang", "this cluster does not run gangs; ask for gangs: true in its config")
	case sizeErr != nil || rankErr != nil || rank < 0 || rank >= size || env["BUILDKITE_STEP_ID"] == "":
		return problem(
			"kubernetes.gang",
			"BUILDKITE_STEP_ID, BUILDKITE_PARALLEL_JOB and BUILDKITE_PARALLEL_JOB_COUNT do not tell this job's place; do not set them in env",
		)
	case size > largestGang:
		return problem("kubernetes.gang", "a gang can have %d members, and parallelism is %d; for more pods, use a JobSet", largestGang, size)
	case topology != nil && len(content.IsLabelKey(topology.Key)) > 0:
		return problem("kubernetes.gangTopology.key", "expected a node's label, such as topology.kubernetes.io/zone, found %.80q", topology.Key)
	}
	// The name includes the pipeline, which a step cannot choose, so no step can join another pipeline's gang.
	hash := sha256.Sum256([]byte(d.Job.Pipeline + "/" + env["BUILDKITE_STEP_ID"]))
	gang := &Gang{Name: fmt.Sprintf("gang-%x", hash[:6]), Rank: rank, Size: size, Retried: cmp.Or(env["BUILDKITE_RETRY_COUNT"], "0") != "0"}
	hosts := make([]string, size)
	for i := range hosts {
		hosts[i] = gang.hostname(i) + "." + gang.Name
	}
	d.group.Gang = gang
	d.groupEnv = append(d.groupEnv,
		envVar("SLIPWAY_GANG_RANK", strconv.Itoa(rank)), envVar("SLIPWAY_GANG_SIZE", strconv.Itoa(size)), envVar(
			"SLIPWAY_GANG_HOSTS",
			strings.Join(hosts, ","),
		))
	return nil
}

func (d *draft) joinGang() {
	gang, topology := d.group.Gang, d.plugin.GangTopology
	if gang == nil {
		return
	}
	d.pod.Hostname, d.pod.Subdomain = gang.hostname(gang.Rank), gang.Name
	if topology == nil {
		return
	}
	term := func(requirements ...metav1.LabelSelectorRequirement) corev1.PodAffinityTerm {
		return corev1.PodAffinityTerm{TopologyKey: topology.Key, LabelSelector: &metav1.LabelSelector{MatchExpressions: requirements}}
	}
	inGang := func(operator metav1.LabelSelectorOperator) metav1.LabelSelectorRequirement {
		return metav1.LabelSelectorRequirement{Key: kubejob.GangLabel, Operator: operator, Values: []string{gang.Name}}
	}
	d.pod.Affinity = cmp.Or(d.pod.Affinity, &corev1.Affinity{})
	// The first member matches its own term, and so may go anywhere.
	together := cmp.Or(d.pod.Affinity.PodAffinity, &corev1.PodAffinity{})
	withGang := term(inGang(metav1.LabelSelectorOpIn))
	together.RequiredDuringSchedulingIgnoredDuringExecution = append(together.RequiredDuringSchedulingIgnoredDuringExecution, withGang)
	d.pod.Affinity.PodAffinity = together
	if topology.Exclusive {
		isJob := metav1.LabelSelectorRequirement{Key: kubejob.UUIDLabel, Operator: metav1.LabelSelectorOpExists}
		apart := cmp.Or(d.pod.Affinity.PodAntiAffinity, &corev1.PodAntiAffinity{})
		otherJobs := term(isJob, inGang(metav1.LabelSelectorOpNotIn))
		apart.RequiredDuringSchedulingIgnoredDuringExecution = append(apart.RequiredDuringSchedulingIgnoredDuringExecution, otherJobs)
		d.pod.Affinity.PodAntiAffinity = apart
	}
}
