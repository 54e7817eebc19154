package history

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/usage"
)

const (
	formatAnnotation = kubejob.Prefix + "usage-format"
	dataAnnotation   = kubejob.Prefix + "usage"
	// format 1 is a document as JSON, gzipped, in base64. Keys can be added to it, but not changed.
	format = 1

	// stepsPerShard leaves each 4 KiB, which is twice what a step that runs every day takes.
	stepsPerShard = 60
	// mostBytes is within Kubernetes' limit of 256 KiB for an object's annotations.
	mostBytes = 250 << 10
	// mostDecodedBytes is far more than any shard of ours.
	mostDecodedBytes = 16 << 20
)

// errLaterFormat marks a shard of a later release, as after a rollback. It is left as it is, for that release.
var errLaterFormat = errors.New("it is in a later format")

// shard is the steps that share one Lease. A small installation has just one.
type shard struct {
	number  int
	entries sets.Set[*entry]
	isDirty bool
	// isForeign is set if it must not be written.
	isForeign bool
	savedAt   time.Time
}

// document is a shard as it is stored.
type document struct {
	// SavedAt is by the leader's clock. Every run that was reported before then is in it.
	SavedAt time.Time `json:"savedAt"`
	Steps   []*entry  `json:"steps"`

	isForeign bool
}

// load takes in the stored shards, by their numbers, and then the runs that were waiting.
func (h *History) load(stored []document, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, doc := range stored {
		s := h.newShard()
		s.isForeign = doc.isForeign
		for _, e := range doc.Steps {
			if twin := h.steps[e.Step]; twin != nil && twin.LastRun.After(e.LastRun) {
				continue
			} else if twin != nil {
				h.remove(twin) // it was moved, and only one of the two shards was saved
			}
			e.storedThrough = slices.MinFunc([]time.Time{doc.SavedAt, now}, time.Time.Compare) // that leader's clock may be ahead
			h.add(e, s)
		}
	}
	slices.SortStableFunc(h.waiting, func(a, b usage.Run) int { return a.At.Compare(b.At) })
	for _, run := range h.waiting {
		h.record(run)
	}
	h.waiting = nil
	close(h.loaded)
}

// The caller of these two holds the lock.

func (h *History) newShard() *shard {
	s := &shard{number: len(h.shards), entries: sets.New[*entry]()}
	h.shards = append(h.shards, s)
	return s
}

func (h *History) shardWithRoom(first int) *shard {
	for _, s := range h.shards[first:] {
		if len(s.entries) < stepsPerShard && !s.isForeign {
			return s
		}
	}
	return h.newShard()
}

// dirtyShards are those with something to save, the one that has waited longest first.
func (h *History) dirtyShards() []*shard {
	h.mu.Lock()
	defer h.mu.Unlock()
	dirty := slices.DeleteFunc(slices.Clone(h.shards), func(s *shard) bool { return !s.isDirty })
	slices.SortStableFunc(dirty, func(a, b *shard) int { return a.savedAt.Compare(b.savedAt) })
	return dirty
}

// snapshot returns a shard's annotations, and counts it as saved. It passes on to later shards the steps that do not fit.
func (h *History) snapshot(s *shard, now time.Time) map[string]string {
	h.mu.Lock()
	defer h.mu.Unlock()
	s.isDirty, s.savedAt = false, now
	for {
		steps := s.entries.UnsortedList()
		data := encode(document{SavedAt: now, Steps: steps})
		if len(data) <= mostBytes {
			return map[string]string{formatAnnotation: strconv.Itoa(format), dataAnnotation: data}
		}
		for _, e := range steps[len(steps)*3/4:] {
			h.remove(e)
			if len(steps) > 1 {
				h.add(e, h.shardWithRoom(s.number+1))
				e.shard.isDirty = true
			}
		}
	}
}

// failedToSave undoes a snapshot's count.
func (h *History) failedToSave(s *shard) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s.isDirty = true
}

func encode(doc document) string {
	data, _ := json.Marshal(doc) // it holds only plain values
	return zipped(data)
}

func zipped(data []byte) string {
	var buffer bytes.Buffer
	zipper := gzip.NewWriter(&buffer)
	_, _ = zipper.Write(data) // a buffer takes any
	_ = zipper.Close()
	return base64.StdEncoding.EncodeToString(buffer.Bytes())
}

func decode(annotations map[string]string) (doc document, err error) {
	switch version, _ := strconv.Atoi(annotations[formatAnnotation]); {
	case version > format:
		return document{isForeign: true}, errLaterFormat
	case version != format:
		return document{}, fmt.Errorf("it has no annotation %s", formatAnnotation)
	}
	zipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(annotations[dataAnnotation])))
	if err != nil {
		return document{}, err
	}
	data, err := io.ReadAll(io.LimitReader(zipped, mostDecodedBytes))
	if err == nil {
		err = json.Unmarshal(data, &doc)
	}
	if err != nil || slices.ContainsFunc(doc.Steps, isMalformed) {
		return document{}, cmp.Or(err, errors.New("it has a step that is not whole"))
	}
	return doc, nil
}

func isMalformed(e *entry) bool {
	return e == nil || slices.ContainsFunc(e.Pasts, func(p usage.Past) bool { return len(p.Points) == 0 })
}
