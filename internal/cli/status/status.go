// Package status is the commands that ask a controller: `slipway status`, `why` and `usage`.
package status

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/cli/release"
	"github.com/slipway-ci/slipway/internal/report/history"
	"github.com/slipway-ci/slipway/internal/status"
	"github.com/slipway-ci/slipway/internal/status/auth"
)

const watchInterval = 2 * time.Second

// Options are their command lines.
type Options struct {
	release.Options
	status.Query
	Server, Output string
	Watch          bool
	ServePort      int
}

// find looks for the controller afresh, since its pods come and go.
func (o Options) find(ctx context.Context) (status.Client, error) {
	if o.Server != "" {
		return o.direct(), nil
	}
	cluster, err := release.Connect(o.Options)
	if err != nil {
		return status.Client{}, err
	}
	return cluster.Status(ctx)
}

// direct reaches the controller at --server. It reads the kubeconfig only if that controller asks for a key.
func (o Options) direct() status.Client {
	address := strings.TrimSuffix(o.Server, "/")
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	connect := func() (kubernetes.Interface, error) {
		cluster, err := release.Connect(o.Options)
		if err != nil {
			return nil, err
		}
		return cluster.Client, nil
	}
	transport := &auth.Transport{Next: rest.StayOnHost(http.DefaultTransport), Connect: connect}
	return status.Client{HTTP: &http.Client{Transport: transport}, URL: address}
}

// Status prints a report. With Watch it goes on until ctx ends, and rides out a failover.
func Status(ctx context.Context, opts Options, out io.Writer) error {
	if opts.ServePort != 0 {
		return serve(ctx, opts, out)
	}
	if err := report(ctx, opts, out); err != nil || !opts.Watch {
		return err
	}
	for rest.Sleep(ctx, clock.RealClock{}, watchInterval) == nil {
		if err := report(ctx, opts, out); err != nil && ctx.Err() == nil {
			fmt.Fprintln(os.Stderr, "slipway:", err)
		}
	}
	return nil
}

func report(ctx context.Context, opts Options, out io.Writer) error {
	client, err := opts.find(ctx)
	if err != nil {
		return err
	}
	r, err := client.Report(ctx, opts.Query)
	switch file, isFile := out.(*os.File); {
	case err != nil:
		return err
	case opts.Output == "json":
		return printJSON(out, r)
	case opts.Watch && isFile && term.IsTerminal(int(file.Fd())):
		fmt.Fprint(out, "\x1b[H\x1b[2J") // clears the screen
	case opts.Watch:
		fmt.Fprintf(out, "\n%s\n", r.Overview.Time.Local().Format(time.TimeOnly))
	}
	return r.Print(out)
}

// Why prints a job's story, or the jobs of a build.
func Why(ctx context.Context, opts Options, job string, out io.Writer) error {
	ref, err := status.ParseRef(job)
	if err != nil {
		return err
	}
	client, err := opts.find(ctx)
	if err != nil {
		return err
	}
	if ref.Build > 0 {
		return whyBuild(ctx, client, ref, opts.Output, out)
	}
	switch story, err := client.Story(ctx, ref.Prefix); {
	case err != nil:
		return err
	case opts.Output == "json":
		return printJSON(out, story)
	default:
		return story.Print(out, time.Now())
	}
}

func whyBuild(ctx context.Context, client status.Client, build status.Ref, format string, out io.Writer) error {
	switch jobs, err := client.Build(ctx, build); {
	case err != nil:
		return err
	case format == "json":
		return printJSON(out, jobs)
	default:
		return status.PrintBuild(out, jobs, time.Now())
	}
}

func printJSON[T status.Report | status.Story | status.Page[status.Job] | history.Report](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
