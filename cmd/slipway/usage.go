package main

import (
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/slipway-ci/slipway/internal/cli/status"
	statusapi "github.com/slipway-ci/slipway/internal/status"
)

func usageCommand() *cli.Command {
	var opts status.Options
	var query statusapi.UsageQuery
	return &cli.Command{
		Name:  "usage",
		Usage: "show what jobs used and cost, and the largest waste",
		Flags: append(statusFlags(&opts, "csv"),
			&cli.StringFlag{
				Name: "by", Destination: &query.By, Value: statusapi.DefaultUsageBy,
				Usage: "Give a row to each `KIND`: tenant, pipeline or step.",
			},
			&cli.StringFlag{
				Name: "since", Destination: &query.Since, Value: statusapi.DefaultUsageSince,
				Usage: "Go back by `TIME`, up to 30d, to the start of that day in UTC.",
			},
			&cli.StringFlag{Name: "filter", Destination: &query.Filter, Usage: "Count only the tenants, pipelines and steps that hold `TEXT`."},
			&cli.IntFlag{Name: "limit", Destination: &opts.Limit, Value: 20, Usage: "Show at most `N` rows of the table. JSON and CSV have all."},
		),
		Action: func(c *cli.Context) error {
			if c.Args().Present() {
				return usageError(c, errors.New("it takes no arguments; for one pipeline or step, use --filter"), true)
			}
			return status.Usage(c.Context, opts, query, c.App.Writer)
		},
	}
}
