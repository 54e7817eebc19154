package chaos

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

// gangsStartTogether takes a group to be the Jobs that bear its label. Buildkite
// vouches for its size: the group in which a gang first starts has all of its members.
func gangsStartTogether(r *record, breach report) {
	groups, groupOf := r.groups()
	for _, members := range r.gangs() {
		for i, agent := range agentsOf(members) {
			group := groups[groupOf[r.owners[agent.AgentName]]]
			if size := members[0].Spec.ParallelCount; len(group) == 0 || i == 0 && len(group) != size {
				breach("%s came for a member of a gang of %d, in a group of %d Jobs", agent.AgentName, size, len(group))
			}
			for _, c := range group {
				if ran, ok := r.ranAt[c.uid]; !ok || ran.After(agent.At) {
					breach("%s came for its job before a pod of %s ran", agent.AgentName, c.name)
				}
			}
		}
	}
}

func (r *record) groups() (jobs map[string][]change, groupOf map[types.UID]string) {
	jobs, groupOf = map[string][]change{}, map[types.UID]string{}
	for _, c := range r.changes {
		if !c.ended && c.group != "" {
			jobs[c.group], groupOf[c.uid] = append(jobs[c.group], c), c.group
		}
	}
	return jobs, groupOf
}

// gangs has the members of each, by step. Every parallel step of a run is a gang.
func (r *record) gangs() map[string][]standin.Job {
	gangs := map[string][]standin.Job{}
	for _, job := range r.jobs {
		if job.Spec.ParallelCount > 0 {
			gangs[job.Spec.StepUUID] = append(gangs[job.Spec.StepUUID], job)
		}
	}
	return gangs
}

// agentsOf lists all that came for some jobs, the earliest first.
func agentsOf(jobs []standin.Job) (agents []standin.Acquire) {
	for _, job := range jobs {
		agents = append(agents, job.Acquires...)
	}
	slices.SortFunc(agents, func(a, b standin.Acquire) int { return a.At.Compare(b.At) })
	return agents
}

func blamesItsGang(job standin.Job) bool {
	return strings.Contains(job.FinishDetail, "ended before the gang could start") ||
		strings.Contains(job.FinishDetail, "jobs became runnable")
}

// blamedFor is the job whose pods a failed job's page speaks of: its own, or the member of its gang that it names.
func (r *record) blamedFor(job standin.Job) string {
	for _, m := range r.gangs()[job.Spec.StepUUID] {
		blame := fmt.Sprintf("Member %d of the gang did not start. It has lost its last pod.", m.Spec.ParallelIndex)
		if strings.HasPrefix(job.FinishDetail, blame) {
			return m.UUID
		}
	}
	return job.UUID
}

// lostAMember reports whether a fault ended another member of a job's gang, before that
// member had an agent and before the job was failed.
func (r *record) lostAMember(job standin.Job) bool {
	return slices.ContainsFunc(r.gangs()[job.Spec.StepUUID], func(m standin.Job) bool {
		cancelled := m.State == standin.Canceled && r.cancelled.Has(m.UUID)
		failed := m.FinishedBy != "" && !blamesItsGang(m) && r.isTrueCause(m)
		return (cancelled || failed) && len(winners(m)) == 0 && !m.Entered(m.State).After(job.Entered(job.State))
	})
}

func noOwnedObjectIsLeft(r *record, breach report) {
	for _, object := range r.ownedLeftovers {
		breach("%s outlived its job", object)
	}
}
