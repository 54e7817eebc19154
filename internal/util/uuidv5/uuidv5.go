// Package uuidv5 derives name-based UUIDs (RFC 9562, version 5), which the standard uuid package does not generate.
package uuidv5

import (
	"crypto/sha1"
	"slices"
	"uuid"
)

// NamespaceURL is the standard namespace for names that are URLs.
var NamespaceURL = uuid.MustParse("6ba7b811-9dad-11d1-80b4-00c04fd430c8")

// New returns the UUID of name in namespace.
func New(namespace uuid.UUID, name string) uuid.UUID {
	digest := sha1.Sum(slices.Concat(namespace[:], []byte(name)))
	id := uuid.UUID(digest[:16])
	id[6] = id[6]&0x0f | 0x50 // version 5
	id[8] = id[8]&0x3f | 0x80 // variant 10
	return id
}
