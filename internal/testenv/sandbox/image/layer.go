package image

import (
	"archive/tar"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// A layer is an uncompressed tar archive, written anew for each reader. That
// is about as fast as reading it from a cache, and is never stale.
type layer struct {
	files  map[string]File
	digest v1.Hash
	size   int64
}

func newLayer(files map[string]File) (v1.Layer, error) {
	l := &layer{files: withParents(files)}
	archive, _ := l.Compressed()
	defer archive.Close()
	var err error
	l.digest, l.size, err = v1.SHA256(archive)
	if err != nil {
		return nil, err
	}
	return partial.CompressedToLayer(l)
}

func (l *layer) Digest() (v1.Hash, error)            { return l.digest, nil }
func (l *layer) DiffID() (v1.Hash, error)            { return l.digest, nil }
func (l *layer) Size() (int64, error)                { return l.size, nil }
func (l *layer) MediaType() (types.MediaType, error) { return types.OCIUncompressedLayer, nil }

// Compressed returns the layer as the registry stores it.
func (l *layer) Compressed() (io.ReadCloser, error) {
	r, w := io.Pipe()
	go func() { w.CloseWithError(l.write(w)) }()
	return r, nil
}

func (l *layer) write(w io.Writer) error {
	archive := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(l.files)) {
		if err := l.files[name].write(archive, name); err != nil {
			return fmt.Errorf("adding %s: %w", name, err)
		}
	}
	return archive.Close()
}

func (f File) write(archive *tar.Writer, name string) error {
	header := &tar.Header{Name: strings.TrimPrefix(name, "/"), Mode: int64(cmp.Or(f.Mode.Perm(), 0o755))}
	if f.Mode&fs.ModeSticky != 0 {
		header.Mode |= 0o1000
	}
	var content io.Reader = strings.NewReader(f.Content)
	switch {
	case f.Mode.IsDir():
		header.Typeflag = tar.TypeDir
	case f.Link != "":
		header.Typeflag, header.Linkname = tar.TypeSymlink, f.Link
	case f.Source != "":
		source, err := os.Open(f.Source)
		if err != nil {
			return err
		}
		defer source.Close()
		info, err := source.Stat()
		if err != nil {
			return err
		}
		content, header.Size = source, info.Size()
	default:
		header.Size = int64(len(f.Content))
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}

func withParents(files map[string]File) map[string]File {
	all := map[string]File{}
	for name := range files {
		for dir := path.Dir(name); dir != "/" && dir != "."; dir = path.Dir(dir) {
			all[dir] = File{Mode: fs.ModeDir}
		}
	}
	// A layer's entry for a directory replaces the base's, mode and all.
	if _, ok := all["/tmp"]; ok {
		all["/tmp"] = tmpDir
	}
	maps.Copy(all, files)
	return all
}
