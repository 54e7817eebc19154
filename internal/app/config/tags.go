package config

import (
	"fmt"
	"strings"

	"github.com/slipway-ci/slipway/internal/model/tags"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

// checkOwnTags checks the tags of the controller or of a queue, which have one value for each key.
func checkOwnTags(problems *decode.Problems, path string, list []string) {
	for _, r := range checkTags(problems, path, list) {
		if r.key == tags.Queue {
			problems.Addf(r.path, "queue is given twice; to serve both, remove them and write queues: [%s, %s]", r.first, r.second)
			continue
		}
		problems.Addf(r.path, "%[1]s is given twice; keep one, or to serve both, remove them and write "+
			"tenants: [{name: NAME, match: [{tags: [%[1]s=%[2]s]}, {tags: [%[1]s=%[3]s]}]}]", r.key, r.first, r.second)
	}
}

// checkPatternTags checks the tags of a pattern, all of which one job must match.
func checkPatternTags(problems *decode.Problems, path string, list []string) {
	for _, r := range checkTags(problems, path, list) {
		if !strings.Contains(r.key+r.first+r.second, "*") {
			problems.Addf(r.path, "no job has two values of %[1]s; to match either, write "+
				"match: [{tags: [%[1]s=%[2]s]}, {tags: [%[1]s=%[3]s]}]", r.key, r.first, r.second)
		}
	}
}

// repeatedTag gives a key a second value.
type repeatedTag struct{ path, key, first, second string }

// checkTags sees that each is key=value, and returns the first repeat of each key.
func checkTags(problems *decode.Problems, path string, list []string) (repeats []repeatedTag) {
	values, repeated := map[string]string{}, map[string]bool{}
	for i, tag := range list {
		at := fmt.Sprintf("%s[%d]", path, i)
		key, value, ok := strings.Cut(tag, "=")
		first, seen := values[key]
		switch {
		case !ok || key == "":
			problems.Addf(at, "expected key=value, found %q", tag)
		case !seen:
			values[key] = value
		case first != value && !repeated[key]:
			repeated[key] = true
			repeats = append(repeats, repeatedTag{at, key, first, value})
		}
	}
	return repeats
}

// trimTags reads "team = web" as team=web.
func trimTags(list []string) {
	for i, tag := range list {
		if key, value, ok := strings.Cut(tag, "="); ok {
			list[i] = strings.TrimSpace(key) + "=" + strings.TrimSpace(value)
		}
	}
}
