package pipeline

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// These are far above what Buildkite allows a matrix.
const (
	maxCombinations = 1000
	maxDimensions   = 20
)

// Combination is one job of a matrix.
type Combination struct {
	// Values gives each dimension one. A plain list is one dimension, with the empty name.
	Values map[string]string
	// SoftFail, unless nil, takes the place of the step's.
	SoftFail *SoftFail
}

// matrixParts returns a matrix's dimensions and its list of adjustments, which may be empty.
func matrixParts(v value) (setup, adjustments value, ok bool) {
	adjustments, found := v.get("adjustments")
	if !found {
		adjustments = value{Node: &yaml.Node{Kind: yaml.SequenceNode}}
	}
	if v.Kind != yaml.MappingNode {
		return v, adjustments, true
	}
	setup, ok = v.get("setup")
	return setup, adjustments, ok
}

// matrixSize counts the combinations of a matrix and of its adjustments, without
// making them. One that cannot be expanded is a problem, and counts as none.
func (r *reader) matrixSize(v value) int {
	setup, adjustments, ok := matrixParts(v)
	if !ok {
		r.fail(v, "expected a list of values, or the dimensions under setup")
		return 0
	}
	size := countCombinations(setup)
	for adjustment := range adjustments.items() {
		if with, found := adjustment.get("with"); found {
			size += countCombinations(with)
		}
	}
	if size > maxCombinations {
		r.fail(v, "the matrix has more than %d combinations or %d dimensions; split the step", maxCombinations, maxDimensions)
		return 0
	}
	return size
}

// countCombinations stops counting just past the limit. An empty dimension counts as one value.
func countCombinations(setup value) int {
	if setup.Kind != yaml.MappingNode {
		return max(len(setup.Content), 1)
	}
	if len(setup.Content)/2 > maxDimensions {
		return maxCombinations + 1
	}
	count := 1
	for _, values := range setup.fields() {
		count = min(count*max(len(values.Content), 1), maxCombinations+1)
	}
	return count
}

func (r *reader) matrix(v value) []Combination {
	if v.isNull() || r.matrixSize(v) == 0 {
		return nil
	}
	r.checkKeys(v, "setup", "adjustments")
	setup, adjustments, _ := matrixParts(v)
	all := combinations(setup)
	for adjustment := range adjustments.items() {
		all = r.adjust(all, adjustment)
	}
	if len(all) == 0 {
		r.note(v, "the matrix has no combination left, so the step has no job")
		return []Combination{}
	}
	return all
}

// adjust skips a combination, changes it, or adds it.
func (r *reader) adjust(all []Combination, adjustment value) []Combination {
	r.checkKeys(adjustment, "with", "skip", "soft_fail")
	with, found := adjustment.get("with")
	if !found {
		r.fail(adjustment, "expected with, and a value for each dimension")
		return all
	}
	skip, hasSkip := adjustment.get("skip")
	var soft *SoftFail
	if v, found := adjustment.get("soft_fail"); found {
		soft = new(r.softFail(v))
	}
	for _, adjusted := range combinations(with) {
		switch {
		case hasSkip && skips(skip):
			all = slices.DeleteFunc(all, adjusted.covers)
		case !slices.ContainsFunc(all, adjusted.covers):
			if len(all) > 0 && !slices.Equal(all[0].dimensions(), adjusted.dimensions()) {
				r.mistake(with, "a new combination needs a value for each dimension of the setup, and no other")
			}
			all = append(all, adjusted)
		}
		for i := range all {
			if soft != nil && adjusted.covers(all[i]) {
				all[i].SoftFail = soft
			}
		}
	}
	return all
}

// covers reports whether another combination has all of its values. Buildkite's own pipelines leave dimensions out of an adjustment.
func (c Combination) covers(other Combination) bool {
	for dimension, value := range c.Values {
		if found, has := other.Values[dimension]; !has || found != value {
			return false
		}
	}
	return true
}

func (c Combination) dimensions() []string { return slices.Sorted(maps.Keys(c.Values)) }

// String lists its values, in the order of their dimensions' names.
func (c Combination) String() string {
	var values []string
	for _, dimension := range c.dimensions() {
		values = append(values, c.Values[dimension])
	}
	return strings.Join(values, ", ")
}

func combinations(setup value) []Combination {
	all := []Combination{{Values: map[string]string{}}}
	if setup.Kind != yaml.MappingNode {
		return multiply(all, "", setup)
	}
	for dimension, values := range setup.fields() {
		all = multiply(all, dimension, values)
	}
	return all
}

func multiply(all []Combination, dimension string, values value) (product []Combination) {
	for _, c := range all {
		for item := range values.items() {
			c.Values = maps.Clone(c.Values)
			c.Values[dimension] = item.Value
			product = append(product, c)
		}
	}
	return product
}

var matrixToken = regexp.MustCompile(`\{\{\s*matrix(?:\.([\w.-]+))?\s*\}\}`)

// With returns the job that one combination of its step's matrix makes of j.
func (j Job) With(c Combination) Job {
	j.Combination, j.SoftFail = c, *cmp.Or(c.SoftFail, &j.SoftFail)
	verbatim := func(text string) string { return text }
	j.Label, j.Tags, j.Env = c.fill(j.Label, verbatim), slices.Clone(j.Tags), maps.Clone(j.Env)
	for i, tag := range j.Tags {
		j.Tags[i] = c.fill(tag, verbatim)
	}
	for name, text := range j.Env {
		if name == "BUILDKITE_PLUGINS" {
			j.Env[name] = c.fill(text, escapeJSON)
		} else {
			j.Env[name] = c.fill(text, verbatim)
		}
	}
	return j
}

// UnfilledToken returns a {{matrix}} of the job's that names no dimension, or "".
func (j Job) UnfilledToken() string {
	for _, name := range slices.Sorted(maps.Keys(j.Env)) {
		if token := matrixToken.FindString(j.Env[name]); token != "" {
			return token
		}
	}
	return ""
}

func (c Combination) fill(text string, escape func(string) string) string {
	return matrixToken.ReplaceAllStringFunc(text, func(token string) string {
		if value, found := c.Values[matrixToken.FindStringSubmatch(token)[1]]; found {
			return escape(value)
		}
		return token
	})
}

func escapeJSON(text string) string {
	quoted, _ := json.Marshal(text) // a string always can be
	return string(quoted[1 : len(quoted)-1])
}
