package main

import (
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/slipway-ci/slipway/internal/cli/cache"
)

func cacheCommand() *cli.Command {
	var opts cache.Options
	flags := func(own cli.Flag) []cli.Flag {
		return append(clusterFlags(&opts.Options, "Look in the jobs' namespace `NAME`."),
			&cli.StringFlag{Name: "pipeline", Destination: &opts.Pipeline, Usage: "Pick the volumes of the pipeline `SLUG`."},
			&cli.StringFlag{Name: "name", Destination: &opts.Name, Usage: "Pick those of the cache `NAME`."},
			&cli.StringFlag{Name: "trust", Destination: &opts.Trust, Usage: "Pick those of one `LEVEL`: trusted, triggered, tags or branches."},
			&cli.StringFlag{
				Name: "controller", Destination: &opts.Controller,
				Usage: "Pick those of the controller `ID`, which for slipway local is local.",
			},
			own)
	}
	list := &cli.Command{
		Name: "list", Usage: "show cache volumes", ArgsUsage: "[CLAIM...]", HideHelpCommand: true,
		Flags: flags(outputFlag(&opts.Output)),
		Action: func(c *cli.Context) error {
			opts.Claims = c.Args().Slice()
			return cache.List(c.Context, opts, c.App.Writer)
		},
	}
	clearing := &cli.Command{
		Name: "clear", Usage: "delete cache volumes", ArgsUsage: "[CLAIM...]", HideHelpCommand: true,
		Flags: flags(&cli.BoolFlag{Name: "all", Destination: &opts.All, Usage: "Pick every volume."}),
		Action: func(c *cli.Context) error {
			opts.Claims = c.Args().Slice()
			return cache.Clear(c.Context, opts, c.App.Writer)
		},
	}
	list.OnUsageError, clearing.OnUsageError = usageError, usageError
	return &cli.Command{
		Name: "cache", Usage: "list or clear cache volumes", HideHelpCommand: true,
		Subcommands: []*cli.Command{list, clearing},
		Action:      func(c *cli.Context) error { return usageError(c, errors.New("expected list or clear"), true) },
	}
}
