package standin

import (
	"bytes"
	"regexp"
	"strings"
)

const timestampPrefix = "\x1b_bk;t="

var (
	inlineTimestamp = regexp.MustCompile(timestampPrefix + `\d+\a`)
	openTimestamp   = regexp.MustCompile(`^` + timestampPrefix + `\d{1,20}$`)
)

// jobLog assembles a log from chunks that arrive in any order, and some twice.
type jobLog struct {
	text     strings.Builder
	received int            // the offset of the first gap
	early    map[int][]byte // chunks beyond it, by offset
	partial  []byte         // the start of a timestamp that a chunk boundary cut
}

func (l *jobLog) add(offset int, chunk []byte) {
	if offset < l.received || len(chunk) == 0 {
		return
	}
	if l.early == nil {
		l.early = map[int][]byte{}
	}
	l.early[offset] = chunk
	for next := l.early[l.received]; next != nil; next = l.early[l.received] {
		delete(l.early, l.received)
		l.received += len(next)
		l.append(next)
	}
}

func (l *jobLog) append(chunk []byte) {
	raw := append(l.partial, chunk...) //nolint:gocritic // partial is replaced below.
	l.partial = nil
	if i := bytes.LastIndexByte(raw, timestampPrefix[0]); i >= 0 && beginsTimestamp(raw[i:]) {
		raw, l.partial = raw[:i], bytes.Clone(raw[i:])
	}
	l.text.Write(inlineTimestamp.ReplaceAll(raw, nil))
}

func beginsTimestamp(tail []byte) bool {
	return bytes.HasPrefix([]byte(timestampPrefix), tail) || openTimestamp.Match(tail)
}
