package cachevolume

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/redact"
)

// Grant is the answer to a job's wish for a volume. It is zero if the job has no such wish.
type Grant struct {
	// Lease is zero if the job goes without.
	Lease kubejob.CacheLease
	// News is a line for the build page.
	News string

	result  result
	request request
}

// HasVolume reports whether the job gets one.
func (g Grant) HasVolume() bool { return g.Lease.Claim != "" }

// result is how a request ended, as the metrics name it.
type result string

const (
	hit        result = "hit"
	fresh      result = "new"
	fork       result = "fork"
	retried    result = "retry"
	busy       result = "busy"
	overBudget result = "budget"
	troubled   result = "trouble"
)

// grant uses missReason only if lease.IsNew.
func (r request) grant(v *Volume, lease kubejob.CacheLease, missReason string) Grant {
	if lease.IsNew {
		return Grant{Lease: lease, News: r.news("miss. It gets a new volume of %s. %s", &r.Size, missReason), result: fresh, request: r}
	}
	age := duration.HumanDuration(max(lease.Since.Sub(v.Claim.CreationTimestamp.Time), 0))
	idle := duration.HumanDuration(max(lease.Since.Sub(v.LastUse.EndedAt), 0))
	news := r.news("hit. Its volume is %s old, and was last used %s ago on branch %s.", age, idle, v.LastUse.Branch)
	return Grant{Lease: lease, News: news, result: hit, request: r}
}

func (r request) goWithout(result result, why string) Grant {
	return Grant{News: r.news("miss, and nothing will be kept. %s", why), result: result}
}

func (r request) ignored() Grant {
	return Grant{News: r.news("ignored, since this cluster keeps no caches. Its operator can turn them on with the key caches.")}
}

// news returns at most api.MaxNotificationBytes. It shortens the cache's name first, down to minNameRunes, and then the message.
func (r request) news(format string, args ...any) string {
	const minNameRunes, maxNameRunes = 8, 100
	message := redact.Line(fmt.Sprintf(format, args...))
	line := "Git mirror: " + message
	for nameRunes := maxNameRunes; r.Name != "" && nameRunes >= minNameRunes; nameRunes-- {
		line = fmt.Sprintf("Cache %.*q: %s", nameRunes, r.Name, message)
		if len(line) <= api.MaxNotificationBytes {
			break
		}
	}
	return strings.ToValidUTF8(line[:min(len(line), api.MaxNotificationBytes)], "")
}

// Without is the grant of a job whose Job was refused while it had the volume.
func (g Grant) Without() Grant {
	return g.request.goWithout(troubled, "Kubernetes refused the Job while it had a volume.")
}
