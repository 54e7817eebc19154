package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/slipway-ci/slipway/internal/cli/release"
	"github.com/slipway-ci/slipway/internal/cli/status"
)

func clusterFlags(opts *release.Options, namespaceUsage string) []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "kubeconfig", Destination: &opts.Kubeconfig, Usage: "Read `FILE` for the context."},
		&cli.StringFlag{
			Name: "context", Destination: &opts.Context,
			Usage: "Use the kubeconfig's context `NAME`.", DefaultText: "the current one",
		},
		&cli.StringFlag{
			Name: "namespace", Aliases: []string{"n"}, Destination: &opts.Namespace,
			Usage: namespaceUsage, DefaultText: "the context's",
		},
	}
}

func releaseFlags(opts *release.Options) []cli.Flag {
	return append(clusterFlags(opts, "Look for the controller in namespace `NAME`."),
		&cli.StringFlag{Name: "release", Destination: &opts.Release, Usage: "Choose the Helm release `NAME`, if the namespace has several."})
}

// outputFlag takes table, json and any more formats.
func outputFlag(format *string, more ...string) cli.Flag {
	formats := append([]string{"table", "json"}, more...)
	choices := strings.Join(formats[:len(formats)-1], ", ") + " or " + formats[len(formats)-1]
	return &cli.StringFlag{
		Name: "output", Aliases: []string{"o"}, Destination: format, Value: "table", Usage: "Print as `FORMAT`: " + choices + ".",
		Action: func(_ *cli.Context, format string) error {
			if !slices.Contains(formats, format) {
				return fmt.Errorf("--output: expected %s, found %q", choices, format)
			}
			return nil
		},
	}
}

func statusFlags(opts *status.Options, moreFormats ...string) []cli.Flag {
	return append(releaseFlags(&opts.Options),
		&cli.StringFlag{Name: "server", Destination: &opts.Server, Usage: "Ask the controller at `URL`, such as that of slipway local."},
		outputFlag(&opts.Output, moreFormats...),
	)
}

func statusCommand() *cli.Command {
	var opts status.Options
	return &cli.Command{
		Name:  "status",
		Usage: "show what a controller is doing",
		Flags: append(statusFlags(&opts),
			&cli.BoolFlag{Name: "watch", Aliases: []string{"w"}, Destination: &opts.Watch, Usage: "Print again every two seconds."},
			&cli.StringFlag{
				Name: "filter", Destination: &opts.Filter,
				Usage: "Show only jobs whose pipeline, branch, step, queue, tenant or cause holds `TEXT`.",
			},
			&cli.IntFlag{Name: "limit", Destination: &opts.Limit, Value: 20, Usage: "Show at most `N` rows of each table."},
			&cli.IntFlag{
				Name: "serve", Destination: &opts.ServePort,
				Usage: "Serve the status page on localhost:`PORT` instead.", DefaultText: "off",
			},
		),
		Action: func(c *cli.Context) error {
			if c.Args().Present() {
				return usageError(c, errors.New("it takes no arguments; for one job, use slipway why"), true)
			}
			return status.Status(c.Context, opts, c.App.Writer)
		},
	}
}

func whyCommand() *cli.Command {
	var opts status.Options
	return &cli.Command{
		Name:            "why",
		Usage:           "explain why a job waits or failed, or list a build's jobs",
		ArgsUsage:       jobUsage,
		HideHelpCommand: true,
		Flags:           statusFlags(&opts),
		Action: func(c *cli.Context) error {
			if c.NArg() != 1 {
				return usageError(c, errOneJob, true)
			}
			return status.Why(c.Context, opts, c.Args().First(), c.App.Writer)
		},
	}
}
