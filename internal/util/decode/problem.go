package decode

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-ci/slipway/internal/util/redact"
)

// Problem is one thing wrong with a document.
type Problem struct {
	Path    string // such as podSpec.containers[0].image
	Line    int    // 0 when unknown
	Message string
	// UnknownKey is set when the only fault is a key that means nothing, which
	// some documents tolerate.
	UnknownKey bool
}

// String is one line with no terminal controls, whatever the document's keys hold.
func (p Problem) String() string {
	if p.Path == "" {
		return redact.Line(p.Message)
	}
	return redact.Line(p.Path + ": " + p.Message)
}

// Problems is everything wrong with a document. As an error it is one line.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "; ")
}

// Err returns ps as an error, or nil if there are none.
func (ps Problems) Err() error {
	if len(ps) == 0 {
		return nil
	}
	return ps
}

// Addf appends a problem with the value at path.
func (ps *Problems) Addf(path, format string, args ...any) {
	*ps = append(*ps, Problem{Path: path, Message: fmt.Sprintf(format, args...)})
}

// Nearest returns the candidate that word most likely stands for.
func Nearest(word string, candidates []string) string {
	nearest, _ := Suggest(word, candidates)
	return nearest
}

// Suggest is Nearest, and also reports whether that is near enough to have been meant. A slip
// of the fingers comes first, then a name that begins alike, as timeout_in_minutes does for timeout.
func Suggest(word string, candidates []string) (nearest string, isNear bool) {
	const longestKey = 64 // bounds the work that a hostile key can cause
	word = strings.ToLower(word[:min(len(word), longestKey)])
	const slip, alike, far = 0, 1, 2
	least := [2]int{far + 1}
	for _, candidate := range candidates {
		lower := strings.ToLower(candidate)
		rank := [2]int{far, editDistance(word, lower)}
		switch {
		case rank[1] <= min(2, len(word)/2):
			rank[0] = slip
		case beginsAlike(word, lower):
			rank[0] = alike
		}
		if slices.Compare(rank[:], least[:]) < 0 {
			nearest, least = candidate, rank
		}
	}
	return nearest, least[0] < far
}

// beginsAlike holds if most of the shorter word is the start of the other.
func beginsAlike(a, b string) bool {
	shared, shorter := 0, min(len(a), len(b))
	for shared < shorter && a[shared] == b[shared] {
		shared++
	}
	return shared >= 3 && (shared == shorter || (shared >= 7 && 2*shared >= shorter))
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
