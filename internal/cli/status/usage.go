package status

import (
	"context"
	"fmt"
	"io"

	"github.com/slipway-ci/slipway/internal/status"
)

// Usage prints what jobs have used and cost.
func Usage(ctx context.Context, opts Options, q status.UsageQuery, out io.Writer) error {
	if _, err := q.Parse(); err != nil {
		return fmt.Errorf("--%w", err)
	}
	if opts.Limit < 1 {
		return fmt.Errorf("--limit: expected 1 or more, found %d", opts.Limit)
	}
	client, err := opts.find(ctx)
	if err != nil {
		return err
	}
	switch report, err := client.Usage(ctx, q); {
	case err != nil:
		return err
	case opts.Output == "json":
		return printJSON(out, report)
	case opts.Output == "csv":
		return status.WriteUsageCSV(out, report)
	default:
		return status.PrintUsage(out, report, opts.Limit)
	}
}
