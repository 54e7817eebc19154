package pipeline

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/slipway-ci/slipway/internal/util/decode"
)

// stdin is the name of a file that stands for standard input.
const stdin = "-"

// File is a pipeline as it was read.
type File struct {
	Name string
	Data []byte
}

// usualFiles are where `buildkite-agent pipeline upload` looks.
var usualFiles = []string{
	"buildkite.yml", "buildkite.yaml", "buildkite.json",
	".buildkite/pipeline.yml", ".buildkite/pipeline.yaml", ".buildkite/pipeline.json",
	"buildkite/pipeline.yml", "buildkite/pipeline.yaml", "buildkite/pipeline.json",
}

// ErrNoFile means that no pipeline was named, and none was found.
var ErrNoFile = errors.New("there is no pipeline here, such as .buildkite/pipeline.yml; name a file, or pipe one in")

// open reads a file, or standard input.
func open(name string) (File, error) {
	var data []byte
	var err error
	if name == stdin {
		name = "stdin"
		data, err = decode.Read(os.Stdin)
	} else {
		data, err = decode.ReadFile(name)
	}
	if err != nil {
		return File{}, fmt.Errorf("reading the pipeline: %w", err)
	}
	return File{name, data}, nil
}

// Find reads a file. Given no name it reads what the agent would: what is piped in, or else the one file of the usual names.
func Find(name string) (File, error) {
	if name != "" {
		return open(name)
	}
	if info, err := os.Stdin.Stat(); err == nil && (info.Mode()&os.ModeNamedPipe != 0 || info.Mode().IsRegular()) {
		piped, err := open(stdin)
		if err != nil || len(piped.Data) > 0 {
			return piped, err
		}
	}
	var found []string
	for _, name := range usualFiles {
		if _, err := os.Stat(name); err == nil {
			found = append(found, name)
		}
	}
	switch len(found) {
	case 0:
		return File{}, ErrNoFile
	case 1:
		return open(found[0])
	}
	return File{}, fmt.Errorf("there are several pipelines here: %s; name one", strings.Join(found, ", "))
}
