package scheduler

import (
	"encoding/json"
	"slices"
	"strconv"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"

	"github.com/slipway-ci/slipway/internal/testenv/fakek8s"
)

// This is the model's API server. What it stores is always right, and what its
// watches deliver is not.

type object interface {
	metav1.Object
	runtime.Object
}

// stream is one watch, with the events that it has yet to deliver.
type stream struct {
	resource string
	out      *watch.RaceFreeFakeWatcher
	pending  []watch.Event
	hasGap   bool
}

func (m *model) client() *fake.Clientset {
	k8s := fakek8s.NewClientset()
	for _, resource := range []string{"jobs", "pods"} {
		k8s.PrependReactor("*", resource, func(action k8stesting.Action) (bool, runtime.Object, error) {
			m.mu.Lock()
			defer m.mu.Unlock()
			result, err := m.serve(action)
			return true, result, err
		})
		k8s.PrependWatchReactor(resource, func(action k8stesting.Action) (bool, watch.Interface, error) {
			m.mu.Lock()
			defer m.mu.Unlock()
			s := &stream{resource: resource, out: watch.NewRaceFreeFake()}
			// Nothing is kept to replay, so a watch from the past has a gap.
			s.hasGap = action.(k8stesting.WatchAction).GetWatchRestrictions().ResourceVersion != strconv.Itoa(m.version)
			m.streams = append(m.streams, s)
			return true, s.out, nil
		})
	}
	return k8s
}

func (m *model) serve(action k8stesting.Action) (runtime.Object, error) {
	resource := action.GetResource().GroupResource()
	switch action := action.(type) {
	case k8stesting.ListActionImpl:
		return m.list(resource.Resource, action.GetListRestrictions().Labels), nil
	case k8stesting.CreateActionImpl:
		return m.createJob(action.GetObject().(*batchv1.Job).DeepCopy())
	case k8stesting.GetActionImpl:
		if job := m.jobs[action.Name]; job != nil {
			return job.DeepCopy(), nil
		}
	case k8stesting.PatchActionImpl:
		if job := m.jobs[action.Name]; job != nil {
			return m.patchJob(job, action.Patch)
		}
	case k8stesting.DeleteActionImpl:
		uid := *action.DeleteOptions.Preconditions.UID
		if job := m.jobs[action.Name]; job != nil && job.UID == uid {
			m.deleteJob(job)
			return job, nil
		}
		if p := m.pods[action.Name]; p != nil && p.UID == uid {
			m.deletePod(p, *action.DeleteOptions.GracePeriodSeconds)
			return p.DeepCopy(), nil
		}
	}
	return nil, apierrors.NewNotFound(resource, "")
}

func (m *model) list(resource string, selector labels.Selector) runtime.Object {
	meta := metav1.ListMeta{ResourceVersion: strconv.Itoa(m.version)}
	if resource == "pods" {
		list := &corev1.PodList{ListMeta: meta}
		for _, p := range m.pods {
			list.Items = append(list.Items, *p.DeepCopy())
		}
		return list
	}
	list := &batchv1.JobList{ListMeta: meta}
	for _, job := range m.jobs {
		if selector.Matches(labels.Set(job.Labels)) {
			list.Items = append(list.Items, *job.DeepCopy())
		}
	}
	return list
}

func (m *model) createJob(job *batchv1.Job) (runtime.Object, error) {
	if m.jobs[job.Name] != nil {
		return nil, apierrors.NewAlreadyExists(batchv1.Resource("jobs"), job.Name)
	}
	job.UID, job.CreationTimestamp = types.UID("uid-"+strconv.Itoa(m.version)), metav1.Now()
	m.jobs[job.Name] = job
	m.publish("jobs", watch.Added, job)
	m.checkInFlight()
	if m.chance(0.1) {
		return nil, apierrors.NewTimeoutError("the answer was lost", 0)
	}
	return job.DeepCopy(), nil
}

func (m *model) patchJob(job *batchv1.Job, patch []byte) (runtime.Object, error) {
	var patched batchv1.Job
	data, err := json.Marshal(job)
	if err == nil {
		data, err = jsonpatch.MergePatch(data, patch)
	}
	if err == nil {
		err = json.Unmarshal(data, &patched)
	}
	if err != nil || patched.UID != job.UID {
		return nil, apierrors.NewBadRequest("the patch does not apply")
	}
	*job = patched
	m.publish("jobs", watch.Modified, job)
	return job.DeepCopy(), nil
}

func (m *model) publish(resource string, kind watch.EventType, o object) {
	m.version++
	o.SetResourceVersion(strconv.Itoa(m.version))
	for _, s := range m.streams {
		if s.resource == resource {
			s.pending = append(s.pending, watch.Event{Type: kind, Object: o.DeepCopyObject()})
		}
	}
}

// deliver lets some events through: late, out of order, twice or never. As with
// a real watch, one object's events keep their order, and a gap ends in a new list.
func (m *model) deliver() {
	m.streams = slices.DeleteFunc(m.streams, func(s *stream) bool { return s.out.IsStopped() })
	for _, s := range m.streams {
		for len(s.pending) > 0 && !m.chance(0.15) {
			event := s.takeAny(m.random.IntN(len(s.pending)))
			if m.chance(0.05) {
				s.hasGap = true
				continue
			}
			if m.chance(0.1) {
				s.out.Action(event.Type, event.Object.DeepCopyObject())
			}
			s.out.Action(event.Type, event.Object)
		}
		if s.hasGap && (m.calm || m.chance(0.05)) {
			s.out.Error(&apierrors.NewResourceExpired("too old").ErrStatus)
			s.out.Stop()
		}
	}
}

// takeAny removes the first pending event of the object that event i is about.
func (s *stream) takeAny(i int) watch.Event {
	name := s.pending[i].Object.(object).GetName()
	i = slices.IndexFunc(s.pending, func(e watch.Event) bool { return e.Object.(object).GetName() == name })
	event := s.pending[i]
	s.pending = slices.Delete(s.pending, i, i+1)
	return event
}
