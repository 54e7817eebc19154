//go:build bench

package integration

import (
	"flag"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
)

var profiles = flag.String("profiles", "", "directory in which to keep the controller's profiles")

// profilerAddress is free, since the sandbox has a network of its own.
const profilerAddress = "127.0.0.1:6060"

func profilerConfig() string {
	if *profiles == "" {
		return ""
	}
	return "profiler-address: " + profilerAddress + "\n"
}

// startProfile records ten seconds of CPU. finish waits for that, and adds the heap.
func (b *bench) startProfile() (finish func()) {
	var recording sync.WaitGroup
	recording.Go(func() { b.saveProfile("profile?seconds=10") })
	return func() {
		recording.Wait()
		b.saveProfile("heap")
	}
}

func (b *bench) saveProfile(query string) {
	if *profiles == "" {
		return
	}
	kind, _, _ := strings.Cut(query, "?")
	if err := download("http://"+profilerAddress+"/debug/pprof/"+query, filepath.Join(*profiles, path.Base(b.Name())+"."+kind)); err != nil {
		b.Errorf("saving a profile: %v", err)
	}
}

func download(url, file string) error {
	reply, err := http.Get(url)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o644)
}
