// Package image assembles container images from this machine's files and
// serves them from a registry that stands in for every other.
package image

import (
	"cmp"
	"io/fs"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
)

// A Spec describes an image: a base, one layer on top of it, and settings.
// Settings left empty are the base's.
type Spec struct {
	// Base names an image already in the registry. Empty means none.
	Base string
	// Files maps absolute paths in the image to what is there.
	Files map[string]File

	User       string
	Entrypoint []string
	Cmd        []string
	Env        []string // NAME=value, added to the base's
	Volumes    []string
}

// A File is a copy of Source, a symbolic link to Link, a directory if Mode
// says so, or else a file that holds Content. Root owns it.
type File struct {
	Source  string
	Link    string
	Content string
	// Mode defaults to 0755. Parent directories are made as needed.
	Mode fs.FileMode
}

func (s Spec) build(base v1.Image) (v1.Image, error) {
	layer, err := newLayer(s.Files)
	if err != nil {
		return nil, err
	}
	img, err := mutate.AppendLayers(base, layer)
	if err != nil {
		return nil, err
	}
	file, err := img.ConfigFile()
	if err != nil {
		return nil, err
	}
	file = file.DeepCopy()
	file.OS, file.Architecture = platform.OS, platform.Architecture
	s.configure(&file.Config)
	return mutate.ConfigFile(img, file)
}

func (s Spec) configure(config *v1.Config) {
	config.User = cmp.Or(s.User, config.User)
	config.Env = slices.Concat(config.Env, s.Env)
	if s.Entrypoint != nil {
		// As in a Dockerfile, a new entrypoint drops the base's arguments.
		config.Entrypoint, config.Cmd = s.Entrypoint, nil
	}
	if s.Cmd != nil {
		config.Cmd = s.Cmd
	}
	for _, volume := range s.Volumes {
		if config.Volumes == nil {
			config.Volumes = map[string]struct{}{}
		}
		config.Volumes[volume] = struct{}{}
	}
}
