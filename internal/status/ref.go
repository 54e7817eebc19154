package status

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// Ref is how someone names a job: by its UUID or the start of that, or else by its build.
type Ref struct {
	Prefix string
	// Pipeline and Build are set in place of Prefix.
	Pipeline string
	Build    int
}

var (
	uuidPattern   = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	prefixPattern = regexp.MustCompile(`^[0-9a-f]{4}[0-9a-f-]{0,31}$`)
	buildPattern  = regexp.MustCompile(`/([^/]+)/builds/([1-9]\d{0,8})(/|$)`)
)

// ParseRef reads a UUID, its first four or more characters, the name of a Job or a pod, or a link to a job or a build.
func ParseRef(text string) (Ref, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	var build []string
	if link, err := url.Parse(text); err == nil && strings.Contains(text, "/") {
		build = buildPattern.FindStringSubmatch(link.Path)
		text = link.Query().Get("jid") + " " + link.Fragment // any other UUID in a link is a step's
	}
	switch uuid := uuidPattern.FindString(text); {
	case uuid != "":
		return Ref{Prefix: uuid}, nil
	case build != nil:
		number, _ := strconv.Atoi(build[2]) // the pattern has only digits
		return Ref{Pipeline: build[1], Build: number}, nil
	case prefixPattern.MatchString(text):
		return Ref{Prefix: text}, nil
	}
	return Ref{}, errors.New("expected a job's UUID, its first four or more characters, or a link to the job or its build")
}

// IsUUID reports whether it can name only one job.
func (r Ref) IsUUID() bool { return uuidPattern.MatchString(r.Prefix) }

// Matches reports whether it names a job.
func (r Ref) Matches(uuid, pipeline string, build int) bool {
	if r.Build > 0 {
		return r.Build == build && r.Pipeline == pipeline
	}
	return strings.HasPrefix(uuid, r.Prefix)
}

func (r Ref) String() string {
	if r.Build > 0 {
		return fmt.Sprintf("%s #%d", r.Pipeline, r.Build)
	}
	return r.Prefix
}

// Ambiguous is the error for a reference that has to name one job, and names these.
func (r Ref) Ambiguous(jobs []string) error {
	const mostListed = 5
	return fmt.Errorf("%d jobs match %s; choose one, such as %s", len(jobs), r, strings.Join(jobs[:min(len(jobs), mostListed)], ", "))
}
