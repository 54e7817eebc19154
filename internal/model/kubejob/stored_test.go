package kubejob

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/internal/model/cause"
)

func loadReleasedJobs(t *testing.T, release string) (jobs []*batchv1.Job) {
	data, err := os.ReadFile("testdata/" + release + ".yaml")
	if err == nil {
		err = yaml.UnmarshalStrict(data, &jobs)
	}
	if err != nil || len(jobs) == 0 {
		t.Fatalf("read %d Jobs of release %s: %v", len(jobs), release, err)
	}
	return jobs
}

// encodeRecord returns the labels and annotations from which r would be read.
func encodeRecord(r *Record) map[string]string {
	formatFlag := func(isSet bool) string { return map[bool]string{true: "true"}[isSet] }
	encoded := Describe(r.Source())
	maps.Copy(encoded, map[string]string{
		UUIDLabel:             r.UUID,
		GroupLabel:            r.Group.ID,
		GangLabel:             r.Group.Gang,
		AttemptAnnotation:     strconv.Itoa(r.Number),
		WorkersAnnotation:     Encode(r.Workers),
		HistoryAnnotation:     Encode(r.History),
		WaitAnnotation:        Encode(r.Wait),
		CauseAnnotation:       Encode(r.StoppedFor),
		GroupAnnotation:       Encode(r.Group),
		DemandAnnotation:      Encode(r.Demand),
		ChangedAnnotation:     Encode(r.ChangedByStep),
		CacheLeaseAnnotation:  Encode(r.Cache),
		MeteringAnnotation:    Encode(r.Metering),
		SidecarsAnnotation:    Encode(r.Sidecars),
		OutcomeAnnotation:     string(r.Outcome),
		TokenAnnotation:       formatFlag(r.AwaitsToken),
		CreatedAnnotation:     formatFlag(!r.Group.Incomplete),
		PreemptibleAnnotation: formatFlag(r.Preemptible),
		OwnGraceAnnotation:    formatFlag(r.OwnGracePeriod),
		OpenedAtAnnotation:    FormatTime(r.Group.OpenedAt),
		ClaimedAtAnnotation:   FormatTime(r.ClaimedAt),
		HeldUntilAnnotation:   FormatTime(r.HeldUntil),
		ReportedAtAnnotation:  FormatTime(r.ReportedAt),
		HoldAnnotation:        r.Hold.String(),
		SavedAnnotation:       r.Saved.String(),
		FlavorAnnotation:      r.Flavor,
		WarmAnnotation:        r.Pool,
		ShapeAnnotation:       r.Shape,
		StepKeyAnnotation:     r.Source().StepKey,
	})
	return encoded
}

// keysOutsideRecord are for selectors, the kubelet, the CLI or other tools. Read does not decode them.
var keysOutsideRecord = []string{
	ControllerIDLabel, TagLabelPrefix + "queue", OwnedByLabel, TenantLabel, PipelineLabel, CheckoutInAnnotation,
	Prefix + "pre-checkout-hook", Prefix + "post-checkout-hook", Prefix + "pre-command-hook", Prefix + "pre-exit-hook",
}

// Each key is read and written again. Whatever was lost on the way shows as a difference.
func TestJobsOfEarlierReleasesAreReadWhole(t *testing.T) {
	for _, release := range []string{"854bea9", "0d57e4d"} {
		for _, job := range loadReleasedJobs(t, release) {
			read := encodeRecord(Read(job))
			for key, stored := range labels.Merge(job.Labels, job.Annotations) {
				if diff := cmp.Diff(stored, read[key]); IsReserved(key) && !slices.Contains(keysOutsideRecord, key) && diff != "" {
					t.Errorf("%s, %s, %s: (-stored +read)\n%s", release, job.Name, key, diff)
				}
			}
		}
	}
}

func TestReleasedJobsCoverEveryKey(t *testing.T) {
	missing := encodeRecord(Read(&batchv1.Job{}))
	for _, job := range loadReleasedJobs(t, "0d57e4d") {
		for key := range labels.Merge(job.Labels, job.Annotations) {
			delete(missing, key)
		}
	}
	if len(missing) > 0 {
		t.Errorf("no Job in the test data has %q", slices.Sorted(maps.Keys(missing)))
	}
}

func TestMangledAnnotationsReadAsUnset(t *testing.T) {
	job := &batchv1.Job{}
	job.Annotations = map[string]string{}
	for _, key := range []string{
		AttemptAnnotation, HistoryAnnotation, WaitAnnotation, GroupAnnotation, DemandAnnotation, OpenedAtAnnotation, ClaimedAtAnnotation,
		CauseAnnotation, ChangedAnnotation,
	} {
		job.Annotations[key] = "{mangled"
	}
	if diff := cmp.Diff(&Record{Job: job, Number: 1}, Read(job)); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestWhatTheNextAttemptInherits(t *testing.T) {
	stopped := func(kind cause.Kind) Record {
		return Record{Outcome: Returned, StoppedFor: cause.Newf(kind, "x"), Flavor: "spot"}
	}
	for name, test := range map[string]struct {
		last Record
		want History
	}{
		"a lost pod":       {Record{Outcome: Retrying, Wait: Wait{Notices: 2}}, History{Losses: 1, Notices: 3}},
		"a lost warm pod":  {Record{Outcome: Retrying, ClaimedAt: time.Unix(1, 0)}, History{Notices: 1}},
		"no node":          {stopped(cause.Unplaced), History{Unplaced: 1, AfterFlavor: "spot", Notices: 1}},
		"a broken gang":    {stopped(cause.Regrouping), History{Regroupings: 1, Notices: 1}},
		"a faulty cluster": {stopped(cause.InstallationFault), History{Faults: 1, Notices: 1}},
	} {
		test.last.Number = 1
		if number, history := NextAttempt(&test.last); number != 2 || history != test.want {
			t.Errorf("after %s comes attempt %d with %+v, want 2 with %+v", name, number, history, test.want)
		}
	}
}
